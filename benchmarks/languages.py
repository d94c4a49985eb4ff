"""Search across languages: a program's messages are the memories, and their translations the queries."""

import argparse
import gettext
import random
import re
import statistics
from pathlib import Path

from benchmarks.harness import fresh_node
from genesis_cluster.core.models.embedding import DEFAULT_EMBEDDER, FORMER_EMBEDDER
from genesis_cluster.v1.memory_pb2 import Memory

LANGUAGES = ("de", "es", "fr", "pt_BR", "tr", "id", "vi", "ru", "ar", "hi", "zh_CN", "ja", "ko")
MEMORIES, QUERIES = 300, 50
# Five words or more, and no placeholder or markup that would give the answer away.
PROSE = re.compile(r"(?:[A-Za-z,.']+ ){4,}[A-Za-z.]+")


def translations(locales: Path, language: str, domain: str) -> dict[str, str]:
    catalogue: dict[object, str] = vars(gettext.translation(domain, locales, [language]))["_catalog"]
    return {
        english: text
        for english, text in catalogue.items()
        if isinstance(english, str) and PROSE.fullmatch(english) and text != english
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locales", type=Path, help="such as /usr/share/locale")
    parser.add_argument("--domain", default="gtk20-properties", help="Debian's libgtk2.0-common has this one")
    parser.add_argument(
        "--embedders", nargs="+", default=["none", str(FORMER_EMBEDDER), str(DEFAULT_EMBEDDER)]
    )
    options = parser.parse_args()
    translated = {language: translations(options.locales, language, options.domain) for language in LANGUAGES}
    shared = sorted(set.intersection(*map(set, translated.values())))
    messages = random.Random(0).sample(shared, MEMORIES)
    with fresh_node() as client:
        memory = client.memory("messages")
        for embedder in options.embedders:
            client.shards.migrate(embedder=embedder)
            memory.import_([Memory(id=str(n), text=t, kind="KIND_KNOWLEDGE") for n, t in enumerate(messages)])
            shares = {
                language: statistics.mean(
                    [hit.text for hit in memory.recall(texts[message]).hits[:1]] == [message]
                    for message in messages[:QUERIES]
                )
                for language, texts in translated.items()
            }
            each = ", ".join(f"{language} {share:.2f}" for language, share in shares.items())
            print(f"{embedder}: first for {statistics.mean(shares.values()):.2f} ({each})", flush=True)


if __name__ == "__main__":
    main()
