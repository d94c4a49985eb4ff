"""The privacy shield's recall on generated secrets, and its alarms on real source code."""

import argparse
import base64
import random
import string
import sysconfig
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from genesis_cluster.base.secrets.privacy import find_secrets, redact

EACH = 500
LETTERS = string.ascii_letters + string.digits
CONTEXTS = ("{}", "try {} instead", 'client = Client("{}")', "12:00:01 INFO sent {} to the server")
ASSIGNMENTS = ("API_KEY={}", 'secret = "{}"', "auth_token: {}", '{{"client_secret": "{}"}}')
PASSWORDS = ("DB_PASSWORD={}", 'password = "{}"', "password: {}", "mysql://app:{}@db/shop")

draw = random.Random(0)


def chars(count: int, alphabet: str = LETTERS) -> str:
    return "".join(draw.choices(alphabet, k=count))


def encoded(count: int) -> str:
    return base64.b64encode(draw.randbytes(count)).decode()


def vendor_key() -> str:
    prefix, length = draw.choice(
        [("ghp_", 36), ("sk-proj-", 48), ("sk_live_", 24), ("AIza", 35), ("hf_", 34)]
    )
    return prefix + chars(length)


KINDS: dict[str, tuple[Callable[[], str], tuple[str, ...]]] = {
    "vendors' keys": (vendor_key, CONTEXTS),
    "private keys": (
        lambda: encoded(48),
        ("-----BEGIN EC PRIVATE KEY-----\n{}\n-----END EC PRIVATE KEY-----",),
    ),
    "JWTs": (lambda: f"eyJ{chars(33)}.eyJ{chars(60)}.{chars(43)}", CONTEXTS),
    "passwords of 12 characters, assigned or in URLs": (lambda: chars(12, LETTERS + "!#*-"), PASSWORDS),
    "32 hex digits, assigned": (lambda: draw.randbytes(16).hex(), ASSIGNMENTS),
    "24 letters and digits, bare": (lambda: chars(24), CONTEXTS),
    "40 letters and digits, bare": (lambda: chars(40), CONTEXTS),
    "32 bytes in base64, bare": (lambda: encoded(32), CONTEXTS),
    "32 hex digits, bare": (lambda: draw.randbytes(16).hex(), CONTEXTS),
}


def is_caught(secret: str, context: str) -> bool:
    """No eight characters of it are left."""
    left = redact(context.format(secret))
    return not any(secret[start : start + 8] in left for start in range(len(secret) - 7))


def scan(folder: Path, show: bool) -> None:
    alarms, lines, seconds = Counter[str](), 0, 0.0
    for path in sorted(folder.rglob("*.py")):
        # Tests hold sample credentials, and an alarm at those is not false.
        if {"test", "tests", "idle_test", "site-packages"}.isdisjoint(path.relative_to(folder).parts):
            text = path.read_text("utf-8", "replace")
            began = time.perf_counter()
            secrets = find_secrets(text)
            seconds, lines = seconds + time.perf_counter() - began, lines + text.count("\n")
            alarms.update(secret.kind for secret in secrets)
            for secret in secrets if show else ():
                print(f"{path.name}: {secret.kind}: {text[max(0, secret.start - 30) : secret.end][:100]!r}")
    print(f"{folder.name}: {alarms.total()} alarms in {lines:,} lines, {seconds:.1f} s: {dict(alarms)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*", help="of Python code; default: the standard library")
    parser.add_argument("--show", action="store_true", help="print each alarm")
    options = parser.parse_args()
    for name, (make, contexts) in KINDS.items():
        caught = sum(is_caught(make(), draw.choice(contexts)) for _ in range(EACH))
        print(f"{name}: {caught / EACH:.1%} of {EACH}")
    for folder in options.folders or [Path(sysconfig.get_path("stdlib"))]:
        scan(folder, options.show)


if __name__ == "__main__":
    main()
