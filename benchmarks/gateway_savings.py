"""Replays a recorded agent run through the gateway's editor, and counts every request's prompt."""

import argparse
import gzip
import json
import re
import tempfile
from collections.abc import Callable
from contextlib import closing
from functools import cache
from itertools import takewhile
from pathlib import Path

import tokenizers

from genesis_cluster.base.home import Home
from genesis_cluster.base.logs.cleaning import clean
from genesis_cluster.base.logs.store import Spool
from genesis_cluster.core.models.hub import cached_folder
from genesis_cluster.core.models.spec import HubModel
from genesis_cluster.frontends.gateway.conversation import Json, encode, text_of
from genesis_cluster.frontends.gateway.decisions import Decisions
from genesis_cluster.frontends.gateway.editing import Editor
from genesis_cluster.frontends.gateway.receipts import Receipt

RECORDING = Path(__file__).with_name("gateway_run.json.gz")
TOKENIZER = HubModel("HuggingFaceTB/SmolLM2-135M-Instruct")
CONTEXT_TOKENS = 200_000
# What Anthropic asks for reading and writing its cache, against plain input.
READ, WRITE = 0.1, 1.25

Prompt = list[Json]


def replay(prompts: list[Prompt], home: Home) -> list[Prompt]:
    """With an empty memory. Every stub's log is read back."""
    spool = Spool(home)
    with closing(Decisions(home)) as decisions:
        editor = Editor(decisions, spool, lambda project, question: "", CONTEXT_TOKENS, shadow=False)
        sent = [editor.edit(encode({"messages": p}), Receipt(), deciding=True)["messages"] for p in prompts]
    for old, new in zip(prompts[-1], sent[-1], strict=True):
        if old != new:
            run = spool.find(re.findall(r"genesis log (\w+)", text_of(new))[0])
            kept = "\n".join(line for _, line in spool.lines(run))
            assert kept == "".join(clean([text_of(old).encode()])).removesuffix("\n")
    return sent


def report(name: str, prompts: list[Prompt], count: Callable[[str], int]) -> None:
    def tokens(prompt: Prompt) -> int:
        return sum(count(text_of(message) + json.dumps(message.get("tool_calls", ""))) for message in prompt)

    total = cached = breaks = 0
    for before, prompt in zip([[], *prompts], prompts, strict=False):
        same = [
            new for new, _ in takewhile(lambda pair: pair[0] == pair[1], zip(prompt, before, strict=False))
        ]
        total, cached, breaks = total + tokens(prompt), cached + tokens(same), breaks + (same != before)
    price = READ * cached + WRITE * (total - cached)
    print(
        f"{name}: {total:,} tokens in {len(prompts)} requests, {tokens(prompts[-1]):,} in the last; "
        f"{breaks} changed the prefix; with a cache, the price of {price:,.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, default=RECORDING, help="JSON with OpenAI's `messages`")
    path = parser.parse_args().run
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        messages = json.load(file)["messages"]
    if not (folder := cached_folder(TOKENIZER, ["tokenizer.json"])):
        parser.error(f"run `genesis models pull embedded:{TOKENIZER}` for its tokenizer")
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    count = cache(lambda text: len(tokenizer.encode(text).ids))
    prompts = [messages[:end] for end, message in enumerate(messages) if message["role"] == "assistant"]
    report("direct", prompts, count)
    with tempfile.TemporaryDirectory() as home:
        report("gateway", replay(prompts, Home(Path(home))), count)


if __name__ == "__main__":
    main()
