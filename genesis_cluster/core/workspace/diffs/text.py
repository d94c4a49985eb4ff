"""Undoes what a shell or an editor does to a saved patch: a byte order mark, CRLF and colour codes."""

import codecs
import re

from genesis_cluster.core.workspace.diffs.refusals import bad_patch, word_diff

_CODE = rb"\x1b\[[\d;]*m"
# No line of a plain diff begins with a code, whatever its files hold.
_COLOURED = re.compile(rb"^%b(?:diff |--- |@@ )" % _CODE, re.MULTILINE)
_MARKED_SPACE = re.compile(rb"%b([ \t\r]+)\x1b\[m" % _CODE)
_COLOURED_WORDS = re.compile(rb"(?!\\ )[^\x1b]+\x1b\[|\x1b\[3[12]m")
_SIGNED_LINE = re.compile(rb"(%b)?([-+ ])(.*)" % _CODE)


def plain_text(patch: bytes) -> bytes:
    if patch.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        # PowerShell reads git's bytes in the console's code page, which the file does not name.
        raise bad_patch(
            "is UTF-16, as PowerShell's `>` writes, which may have changed its characters and line ends",
            "Let git write the file: `git diff --binary --output=FILE`.",
        )
    patch = with_line_feeds(patch.removeprefix(codecs.BOM_UTF8))
    return _without_colour(patch) if _COLOURED.search(patch) else patch


def with_line_feeds(text: bytes) -> bytes:
    """A CR on only some lines belongs to the files."""
    if text.count(b"\r\n") == text.count(b"\n"):
        text = text.replace(b"\r\n", b"\n")
    return text if text.endswith(b"\n") else text + b"\n"


def _without_colour(patch: bytes) -> bytes:
    """Only the codes at the places where git and GNU diff put them, since a file may hold its own."""
    from_git = bool(re.search(rb"^%b@@ [^\x1b]*\x1b\[m" % _CODE, patch, re.MULTILINE))
    # With diff.wsErrorHighlight, unchanged lines come in parts too.
    marks_context = not re.search(rb"^ (?!\x1b\[m)[^|\n]*\x1b\[m\r?$", patch, re.MULTILINE)
    plain: list[bytes] = []
    in_hunk = False
    for line in patch.split(b"\n"):
        if in_hunk and (match := _SIGNED_LINE.fullmatch(line)):
            colour, sign, rest = match.groups(b"")
            if not from_git:
                rest = rest.removesuffix(b"\x1b[0m") if colour else rest
            elif (colour or marks_context) and (text := _between_marks(rest, colour)) is not None:
                rest = text
            else:
                rest = re.sub(rb"\x1b\[m(\r?)$", rb"\1", rest)
            plain.append(sign + rest)
        elif in_hunk and from_git and _COLOURED_WORDS.match(line):
            raise word_diff()
        else:
            plain.append(re.sub(_CODE, b"", line))
            in_hunk = plain[-1].startswith(b"@@") or (in_hunk and plain[-1][:1] in (b"", b"\\"))
    changed = re.compile(rb"^%b[-+](?!-- |\+\+ )" % _CODE, re.MULTILINE)
    if from_git and re.search(rb"\x1b\[3[12]m", patch) and not changed.search(patch):
        raise word_diff()
    return b"\n".join(plain)


def _between_marks(rest: bytes, colour: bytes) -> bytes | None:
    """Git colours an added line in parts: the sign, the indentation, the text, and any trailing space."""
    marked = _MARKED_SPACE.pattern
    parts = rb"\x1b\[m(?P<lead>(?:[ \t]|%b)*+)(?:%b(?P<text>.*?)\x1b\[m)??(?P<trail>%b)?"
    match = re.fullmatch(parts % (marked, re.escape(colour), marked), rest)
    if not match:
        return None
    lead, trail = (_MARKED_SPACE.sub(rb"\1", match[name] or b"") for name in ("lead", "trail"))
    return lead + (match["text"] or b"") + trail
