"""Edits inside format strings and regular expressions."""

import ast
import re
import warnings
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.writing import likeliest, with_argument
from genesis_cluster.core.proposers.search.idioms import last_name
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.precedence import Level
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import parse

STRING = re.compile(r"""([rRbBuU]{0,2})(['"])((?:(?!\2)[^\\\n]|\\.)*)\2""")
_FIELD = re.compile(r"(?<!\{)\{([^\W\d]\w*)[\w.]*(?:![rs])?(?::[^{}]*)?\}")
_CONVERSIONS = {r"%s": "%r", r"%r": "%s", r"%d": "%s", r"!r(?=[:}])": "", r"(?<=[\w{\])])(?=\})": "!r"}
_MATCHING = ("compile", "match", "fullmatch", "search", "findall", "finditer", "sub", "subn", "split")
_LOOKS_LIKE_A_PATTERN = re.compile(r"\\[dswbDSW]|\(\?|\][*+?]|\.[*+]|^\^|\)[*+?]")
_PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?(?:P<\w+>|<?[=!]|:)|[*+?]\??|\{[\d,]+\}\??|.")
_INSTEAD = {
    "*": {"+": 1, "*?": 0.7, "?": 0.3, "": 0.2},
    "+": {"*": 1, "+?": 0.5, "": 0.4},
    "?": {"": 0.8, "*": 0.6},
    "*?": {"*": 1, "+?": 0.5},
    "+?": {"+": 1, "*?": 0.5},
    "^": {"": 0.8},
    "$": {"": 0.6, r"\Z": 0.8},
    ".": {r"\.": 0.6, r"[\s\S]": 0.3},
    " ": {r"\s+": 0.7, r"\s*": 0.4},
    "(": {"(?:": 0.2},
    r"\b": {"": 0.5},
    r"\w": {r"[\w-]": 0.3, r"[\w.]": 0.3, r"\S": 0.2},
    r"\d": {r"[\d.]": 0.2, r"\w": 0.2},
    r"\n": {r"\r?\n": 0.5},
}


def add_f_prefix(site: Site) -> Iterator[Change]:
    """A string names variables in braces, and nothing fills them in."""
    if (
        isinstance(site.node, ast.Constant)
        and not isinstance(site.parent, ast.Attribute)
        and not _is_tripled(site)
    ):
        pieces = [piece for piece in STRING.finditer(site.text) if _FIELD.search(piece[3])]
        names = [name for piece in pieces for name in _FIELD.findall(piece[3])]
        if names and all(map(site.knows, names)) and all(piece[1] in ("", "r") for piece in pieces):
            yield Change(
                STRING.sub(lambda piece: "f" * bool(_FIELD.search(piece[3])) + piece[0], site.text),
                1,
                site.span,
            )


def unquote(site: Site) -> Iterator[Change]:
    """A variable's name was put in quotes."""
    match site.node:
        case ast.Constant(value=str(name)) if name in site.variables and isinstance(site.parent, ast.Call):
            weight = 1 if site.variables[name] == 1 else 0.4
            yield Change(name, weight)
            if "encod" in site.module.clues.text or "bytes" in site.module.clues.text:
                yield Change(f"{name}.encode()", weight)


def change_conversion(site: Site) -> Iterator[Change]:
    """A field of a format string shows `repr` for `str`, or the reverse."""
    formats = isinstance(site.parent, ast.BinOp) or last_name(site.parent) == "format"
    if isinstance(site.node, ast.JoinedStr) or (isinstance(site.node, ast.Constant) and formats):
        start = site.span[0]
        for pattern, new in _CONVERSIONS.items():
            for found in list(re.finditer(pattern, site.text))[:4]:
                text = site.text[: found.start()] + new + site.text[found.end() :]
                if _parses(text):
                    yield Change(new, 1, (start + found.start(), start + found.end()))


def _parses(text: str) -> bool:
    return parse("string", f"({text})".encode()) is not None


def change_pattern(site: Site) -> Iterator[Change]:
    """A regular expression has another quantifier, anchor, member of a class or alternative."""
    if not isinstance(site.node, ast.Constant) or not (string := STRING.fullmatch(site.text)):
        return
    prefix, quote, old = string.groups()
    raw = "r" in prefix.lower()
    given = (
        isinstance(site.parent, ast.Call) and _is_matching(site.parent) and site.parent.args[0] is site.node
    )
    if not (given or (raw and _LOOKS_LIKE_A_PATTERN.search(old))) or (not raw and "\\" in old):
        return
    for new, weight in likeliest(_variants(site, old), 40):
        if quote not in new.replace(f"\\{quote}", "") and _compiles(new):
            needs_r = "\\" in new and not raw
            yield Change(f"{'r' + prefix.strip('uU') if needs_r else prefix}{quote}{new}{quote}", weight**0.5)


def _is_matching(call: ast.Call) -> bool:
    return (
        called(call) in _MATCHING and last_name(getattr(call.func, "value", call)) == "re" and bool(call.args)
    )


def _variants(site: Site, old: str) -> Iterator[tuple[str, float]]:
    quoted = [text for text in site.module.clues.literals if isinstance(text, str)]
    marks = [m for m in dict.fromkeys("".join(quoted)) if not m.isalnum() and m.isprintable()][:5]
    for found in _PIECE.finditer(old):
        piece, head, tail = found[0], old[: found.start()], old[found.end() :]
        options = dict(_INSTEAD.get(piece, {}))
        if piece.startswith("[") and len(piece) > 1:
            options |= _other_classes(piece, marks)
        repeatable = piece[0] in "[)" or piece in (r"\d", r"\w", r"\s", r"\S", ".")
        if not tail.startswith(("*", "+", "?", "{")):
            options |= {f"{piece}+": 0.5, f"{piece}?": 0.4, f"{piece}*": 0.3} if repeatable else {}
            options |= {f"{piece}?": 0.3} if piece[-1] in marks and not repeatable else {}
        yield from ((head + new + tail, weight) for new, weight in options.items())
    if not old.endswith(("$", r"\Z", r"\b")):
        yield from ((old + anchor, 0.7) for anchor in ("$", r"\b"))
    if not old.startswith(("^", r"\b", "(?")):
        yield from ((anchor + old, 0.5) for anchor in ("^", r"\b"))
    if alternatives := re.search(r"\|\w+(?=\)|$)", old):
        head, tail = old[: alternatives.end()], old[alternatives.end() :]
        new_words = [word for word in quoted if word.isalnum() and word not in old][:4]
        yield from ((f"{head}|{word}{tail}", 0.6) for word in new_words)


def _other_classes(piece: str, marks: list[str]) -> dict[str, float]:
    opening = "[^" if piece.startswith("[^") else "["
    members = piece[len(opening) : -1]
    # A hyphen stands for itself at either end.
    kept, hyphen = (members[:-1], "-") if members.endswith("-") and members[-2:] != r"\-" else (members, "")
    extras = dict.fromkeys((f"\\{m}" if m in "[]\\" else m for m in marks), 0.7)
    extras |= {"_": 0.3, "-": 0.3, "0-9": 0.3} if r"\w" not in members and r"\d" not in members else {}
    extras |= {"A-Z": 0.6} if "a-z" in members else {"a-z": 0.6} if "A-Z" in members else {}
    added = {
        f"{opening}{kept}{extra}{hyphen}]": weight
        for extra, weight in extras.items()
        if extra not in re.sub(r"\w-\w", "", members) and (len(extra) == 1 or extra not in members)
    }
    parts = re.findall(r"\\.|\w-\w|.", members)
    dropped = (parts[:at] + parts[at + 1 :] for at in range(len(parts)) if 1 < len(parts) <= 8)
    return added | {f"{opening}{''.join(rest)}]": 0.2 for rest in dropped}


def _compiles(pattern: str) -> bool:
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
    except (re.error, Warning, OverflowError, RecursionError):
        return False
    return True


def change_matching(site: Site) -> Iterator[Change]:
    """A match gains a flag, or text is escaped before it joins a pattern."""
    if isinstance(call := site.node, ast.Call) and _is_matching(call):
        flags = [keyword.value for keyword in call.keywords if keyword.arg == "flags"]
        flags += [argument for argument in call.args[1:] if site.code(argument).startswith("re.")]
        for flag, weight in (("re.IGNORECASE", 1), ("re.DOTALL", 0.6), ("re.MULTILINE", 0.6)):
            if not flags:
                yield with_argument(site, call, f"flags={flag}", weight)
            elif flag not in (old := site.code(flags[0], Level.BIT_OR)):
                yield Change(f"{old} | {flag}", weight, site.source.span(flags[0]))
    elif isinstance(site.node, ast.Name) and site.node.id in site.variables and site.is_value:
        inner = site
        while inner.outer and not isinstance(inner.parent, ast.Call):
            inner = inner.outer
        if isinstance(user := inner.parent, ast.Call) and _is_matching(user) and user.args[0] is inner.node:
            yield Change(f"re.escape({site.text})")


def _is_tripled(site: Site) -> bool:
    return "'" * 3 in site.text or '"' * 3 in site.text
