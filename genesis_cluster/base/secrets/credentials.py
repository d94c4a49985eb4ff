"""Secrets that are known by what stands before them, such as `password=`."""

import re
from collections.abc import Iterator

Finding = tuple[str, tuple[int, int]]
"""A secret's kind and its span."""

_IN_PLACE = {
    "password in a URL": re.compile(r"://[^\s:/@\"']{0,256}+:([^\s/\"']{1,256})@"),
    "token in a URL": re.compile(r"https?://([A-Za-z0-9_-]{24,256}+)@"),
    "authorization header": re.compile(
        r"(?i)authorization[\"']?\s{0,4}[:=]\s{0,4}[\"']?(?:bearer|basic|token) ([\w.~+/=-]{12,})"
    ),
    "password": re.compile(
        r"(?:curl [^\n]{0,200}?(?:-u|--user) [\"']?[\w.@-]{1,64}:"
        r"|mysql\w{0,5} [^\n]{0,200}?(?<= )-p)([^\s\"']{4,256})"
    ),
}
_ASSIGNED = re.compile(
    r"""(?P<flag>--(?:[a-z]{1,20}-)?)?
    (?:(?P<password>(?i:pass(?:word|wd|phrase)|[_-]pass|[_;-]pwd))
        |(?P<named>(?i:secret|token|credentials?
            |(?:api|access|secret|private|signing|encryption|account|auth)[_\ -]?key(?:_base)?))
        |_KEY)
    (?:\\?["'])?\]?
    (?P<sign>[\ \t]{0,40}(?::[\ ]str[\ ]=|:=|=>|[:=](?![=:]))[\ \t]{0,40}
        |(?:\ (?:for|of|to|on)(?:\ [\w.@-]{1,40}){1,4}?)?\ is:?\ |(?(flag)\ (?!-)|(?!)))
    (?:b?(?P<quote>\\?["'`])(?P<quoted>[^\n]{4,512}?)(?P=quote)|(?P<bare>[^\s"'`]{4,512}))""",
    re.VERBOSE,
)
_PLACEHOLDER = re.compile(
    r"^\$(?:[({]|[A-Z_][A-Z0-9_]*\b|[a-z_]+\b)|^[<{%\[(]|\{\w*\}|^(.)\1*$|\.\.\.|\*\*\*"
    r"|(?i:xxxx|redacted|^your[_ -]|^(?:example|placeholder|dummy)"
    r"|^(?:none|null|true|false|(?:en|dis)abled|required|change_?me|(?:my_?)?(?:pass(?:word|wd)?|secret|token))$)"
)
_CALL = re.compile(r"[\w.]*[(\[{].*")
_NAME = re.compile(r"[A-Za-z_]\w*(?:[._]\w+)\W*|[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+\W*")
_PATH = re.compile(r"[~.]{0,2}/[\w./-]*")
_TECHNICAL = re.compile(r"(?i)(?<![a-z0-9])(?:sha|md|base|utf|[rhe]s|aes|int|oauth|argon|pbkdf|v)-?\d+")
# An API's place in a list of results.
_CURSOR = re.compile(r"(?i)(?:page|next|continuation|pagination|cursor|sync)[_-]?token$")
_UNBROKEN = re.compile(r"[A-Za-z0-9+]{16,}")


def credentials(text: str) -> Iterator[Finding]:
    for kind, pattern in _IN_PLACE.items():
        for match in pattern.finditer(text):
            if not _PLACEHOLDER.search(match[1]):
                yield kind, match.span(1)
    for match in _ASSIGNED.finditer(text):
        if match["named"] and _CURSOR.search(text, max(0, match.start() - 16), match.end("named")):
            continue
        group = "quoted" if match["quote"] else "bare"
        name, value = text[match.start() : match.start("sign")], match[group]
        # As in a shell or a .env file, where a bare word is a value and not a variable's name.
        exported = name.isupper() and match["sign"] == "="
        if not (exported or match["flag"] or match["quote"]):
            value = re.split("[,;&]", value)[0]
        if _is_secret(match, value, exported=exported):
            start = match.start(group)
            yield "password" if match["password"] else "assigned credential", (start, start + len(value))


def _is_secret(match: re.Match[str], value: str, *, exported: bool) -> bool:
    if _PLACEHOLDER.search(value) or "://" in value:
        return False
    plain, quoted = _TECHNICAL.sub("", value), bool(match["quote"])
    mixed = _is_mixed(plain) and " " not in value
    if not quoted and _CALL.fullmatch(value) and not (exported and mixed):
        return False
    if mixed and any(map(_is_mixed, _UNBROKEN.findall(plain))):
        return True
    in_code = not quoted and _NAME.fullmatch(value) and not re.search(r"\d\d", plain)
    if _PATH.fullmatch(value) or (in_code and not (exported and "." not in value)):
        return False
    if match["password"]:
        stated = quoted and (" " not in value or "phrase" in match["password"].lower())
        return stated or (len(value) >= 6 and (exported or mixed))
    return bool(match["named"]) and len(value) >= 8 and (exported or mixed)


def _is_mixed(text: str) -> bool:
    return bool(re.search(r"\d", text) and re.search(r"[A-Za-z]", text))
