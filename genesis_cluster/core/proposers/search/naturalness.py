"""How much an edit's result reads like the code around it."""

import re

from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function, Sources

_TOKEN = re.compile(r"\w+|[<>=!]=|[^\w\s]|\n")
# Of a longer change, such as one that also adds an import, only the end is read.
_MOST_CHARACTERS = 400
_Triples = set[tuple[str, str, str]]


class Naturalness:
    """Of the runs of three tokens that an edit makes, the share that its function and file already have."""

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._files: dict[str, _Triples] = {}
        self._functions: dict[Function | None, _Triples] = {None: set()}

    def of(self, site: Site, change: Change) -> float:
        """Above 0, and 1 if the change makes no run that its function lacks."""
        text, (start, end) = site.source.text, change.span or site.span
        head = text[max(0, start - 40) : start].rpartition("\n")[2]
        tail = text[end : end + 40].partition("\n")[0]
        old, new = (
            _triples(f"\n{head}{part[-_MOST_CHARACTERS:]}{tail}\n") for part in (text[start:end], change.text)
        )
        made = new - old
        known = len(made & self._of_file(site.source.path)) + len(made & self._of_function(site))
        return (known / 2 + 1) / (len(made) + 1)

    def _of_file(self, path: str) -> _Triples:
        if path not in self._files:
            source = self._sources.get(path)
            self._files[path] = _triples(source.text) if source else set()
        return self._files[path]

    def _of_function(self, site: Site) -> _Triples:
        function = site.scope.function
        if function and function not in self._functions:
            self._functions[function] = _triples(f"{site.source.segment(function)}\n")
        return self._functions[function]


def _triples(text: str) -> _Triples:
    tokens = _TOKEN.findall(text)
    return set(zip(tokens, tokens[1:], tokens[2:], strict=False))
