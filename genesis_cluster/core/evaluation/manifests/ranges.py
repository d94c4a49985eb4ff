"""Whether a version lies in a range, in the syntax of PEP 440, of Poetry and of npm."""

import operator
import re
from collections.abc import Callable

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

Admits = Callable[[str], bool]
_Order = tuple[tuple[int, ...], bool, tuple[tuple[bool, int, str], ...]]
_Bound = tuple[str, _Order]

_TERM = re.compile(r"(?:(\^|~[=>]?|[<>!=]=?=?)\s*)?([^\s,]+)")
_SEMVER = re.compile(r"v?((?:\d{1,18}|[xX*])(?:\.(?:\d{1,18}|[xX*])){0,2})(?:-([\w.-]+))?(?:\+[\w.-]+)?")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


def pep440_range(*alternatives: SpecifierSet) -> Admits:
    def admits(version: str) -> bool:
        try:
            return any(not each or each.contains(Version(version), prereleases=True) for each in alternatives)
        except InvalidVersion:
            return False

    return admits


def poetry_range(text: str) -> Admits | None:
    try:
        return pep440_range(
            *(
                SpecifierSet(",".join(_poetry_term(*term) for term in _TERM.findall(alternative)))
                for alternative in re.split(r"\|\|?", text)
            )
        )
    except (InvalidSpecifier, InvalidVersion):
        return None


def _poetry_term(sign: str, version: str) -> str:
    if version == "*":
        return ""
    if sign in ("^", "~"):
        return f">={version},<{'.'.join(map(str, _ceiling(sign, Version(version).release)))}"
    return f"{'==' if sign in ('', '=') else sign}{version}"


def _ceiling(sign: str, numbers: tuple[int, ...]) -> tuple[int, ...]:
    """The first version beyond a caret range, a tilde range or a version with parts left out."""
    place = len(numbers) - 1
    if sign == "^":
        place = next((at for at, number in enumerate(numbers) if number), place)
    elif sign.startswith("~"):
        place = min(place, 1)
    return (*numbers[:place], numbers[place] + 1)


def npm_range(text: str) -> Admits | None:
    """None for a tag, a URL, a path or an alias."""
    text = re.sub(r"(\S+)\s+-\s+(\S+)", r">=\1 <=\2", text)
    try:
        alternatives = [
            [bound for term in _TERM.findall(alternative) for bound in _npm_bounds(*term)]
            for alternative in text.split("||")
        ]
    except InvalidVersion:
        return None

    def admits(version: str) -> bool:
        try:
            order = _order(*_semver(version))
        except InvalidVersion:
            return False
        return any(all(_COMPARISONS[sign](order, edge) for sign, edge in each) for each in alternatives)

    return admits


def _npm_bounds(sign: str, version: str) -> list[_Bound]:
    numbers, prerelease = _semver(version)
    if (sign := sign or "=") not in (*_COMPARISONS, "^", "~", "~>"):
        raise InvalidVersion(sign)
    if not numbers:
        return []
    low, beyond = _order(numbers, prerelease), _order(_ceiling(sign, numbers), "0")
    if sign in (">=", "<") or (sign in _COMPARISONS and len(numbers) == 3):
        return [(sign, low)]
    return {">": [(">=", beyond)], "<=": [("<", beyond)]}.get(sign, [(">=", low), ("<", beyond)])


def _semver(version: str) -> tuple[tuple[int, ...], str]:
    if not (match := _SEMVER.fullmatch(version)):
        raise InvalidVersion(version)
    return tuple(map(int, re.findall(r"\d+", re.split(r"[xX*]", match[1])[0]))), match[2] or ""


def _order(numbers: tuple[int, ...], prerelease: str) -> _Order:
    parts = (
        (False, int(part), "") if re.fullmatch(r"\d{1,18}", part) else (True, 0, part)
        for part in prerelease.split(".")
    )
    return (*numbers, 0, 0, 0)[:3], not prerelease, tuple(parts)
