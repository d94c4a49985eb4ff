"""Listing, reading and searching files. Each answer fits its tokens, and says what it left out."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase

from pydantic_core import SchemaError, SchemaValidator, core_schema

from genesis_cluster.base.token_counts import estimate_tokens
from genesis_cluster.core.proposers.rewrite.document import Document, open_document
from genesis_cluster.core.proposers.rewrite.fitting import MARKER, Priority, Section, fit
from genesis_cluster.core.proposers.rewrite.replies import Unusable

LONGEST_LINE = 400
# Kept free for the line that says what was left out.
_FOOTER_TOKENS = 40


def listing(paths: Iterable[str], folder: str, tokens: int) -> str:
    """As many levels as fit. Deeper files are counted under their folder."""
    names = [path.split("/") for path in sorted(paths) if _within(path, folder)]
    if not names:
        raise Unusable(f"There are no files under {folder!r}.")
    top = folder.count("/") + 2 if folder else 1
    for depth in range(max(top, *map(len, names)), top - 1, -1):
        counts = Counter("/".join(parts[:depth]) + ("/" if len(parts) > depth else "") for parts in names)
        lines = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in counts.items()]
        shown, more = _page(lines, tokens)
        if not more:
            return "\n".join(shown)
    return "\n".join([*shown, f"[{len(lines) - len(shown)} more]"])


def excerpt(document: Document, start: int, end: int, tokens: int) -> str:
    size, start = len(document.lines), max(start, 1)
    if not size:
        return f"{document.path} is empty."
    numbers = range(start, min(end if end > 0 else size, size) + 1)
    if not numbers:
        raise Unusable(f"That range is empty: {document.path} has {size} lines.")
    shown, _ = _page((f"{number}|{document.lines[number - 1]}" for number in numbers), tokens)
    footer = [f"[lines {start}-{start + len(shown) - 1} of {size}]"] if len(shown) < size else []
    return "\n".join(shown + footer)


def grep(files: Mapping[str, bytes], pattern: str, where: str, tokens: int) -> str:
    found, caveat = _matcher(pattern)
    paths = (path for path in sorted(files) if _within(path, where) or fnmatchcase(path, where))
    matches = (
        f"{document.path}:{number}|{line}"
        for document in filter(None, (open_document(files, path) for path in paths))
        for number, line in enumerate(document.lines, 1)
        if found(line)
    )
    shown, more = _page(matches, tokens)
    return "\n".join(shown + ["[more matches: narrow the search]"] * more) or f"No matches.{caveat}"


def shortened(text: str, tokens: int) -> str:
    """Both ends of a text that is too long."""
    section = Section("", text, Priority.FAILURE, tokens)
    return fit([section], tokens + _FOOTER_TOKENS)


def _matcher(pattern: str) -> tuple[Callable[[str], bool], str]:
    try:
        # Pydantic's engine takes linear time. With `re`, a model's pattern could backtrack for ever.
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python, ""
    except SchemaError:
        # Models often search for code such as "total(".
        return (
            lambda line: pattern in line,
            " The pattern is not one that ripgrep takes, so it was read as text.",
        )


def _within(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _page(lines: Iterable[str], tokens: int) -> tuple[list[str], bool]:
    """The first lines that fit, at least one, and whether there are more."""
    shown: list[str] = []
    for line in lines:
        line = line if len(line) <= LONGEST_LINE else f"{line[:LONGEST_LINE]} {MARKER}"
        tokens -= estimate_tokens(line) + 1
        if shown and tokens < _FOOTER_TOKENS:
            return shown, True
        shown.append(line)
    return shown, False
