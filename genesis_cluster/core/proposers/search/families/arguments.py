"""Edits that pass a call what its callee takes, or what its other callers pass."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.proposers.search.families.writing import likeliest, with_argument
from genesis_cluster.core.proposers.search.kinds import called
from genesis_cluster.core.proposers.search.site import Change, Site
from genesis_cluster.core.proposers.source import Function

_MOST_EXAMPLES = 20
_OPTIONS = {
    "open": ["encoding='utf-8'", "newline=''"],
    "read_text": ["encoding='utf-8'"],
    "write_text": ["encoding='utf-8'"],
    "decode": ["errors='replace'"],
    "encode": ["errors='replace'"],
    "dumps": ["sort_keys=True", "ensure_ascii=False", "default=str"],
    "mkdir": ["exist_ok=True", "parents=True"],
    "makedirs": ["exist_ok=True"],
    "splitlines": ["keepends=True"],
    "warn": ["stacklevel=2"],
}


def pass_keyword(site: Site) -> Iterator[Change]:
    if isinstance(call := site.node, ast.Call) and called(call):
        definitions = _definitions(site, call)
        given = {keyword.arg for keyword in call.keywords}
        for function in definitions:
            names = [p.arg for p in function.args.posonlyargs + function.args.args]
            given.update([name for name in names if name not in ("self", "cls")][: len(call.args)])
        options = [*_from_callers(site, call), *(o for f in definitions for o in _from_signature(site, f))]
        options += [(text.replace("'", site.source.quote), 0.3) for text in _OPTIONS.get(called(call), ())]
        for text, weight in likeliest((o for o in options if o[0].partition("=")[0] not in given), 6):
            yield with_argument(site, call, text, weight)


def _definitions(site: Site, call: ast.Call) -> list[Function]:
    """The functions that the call may reach, if there are few."""
    for file in site.project:
        found = [f for f in file.definitions.get(called(call), ()) if f is not site.scope.function]
        if found:
            return found[-2:]
    return []


def _from_signature(site: Site, function: Function) -> Iterator[tuple[str, float]]:
    signature = function.args
    optional = zip(reversed(signature.args), reversed(signature.defaults), strict=False)
    for parameter, default in (*optional, *zip(signature.kwonlyargs, signature.kw_defaults, strict=True)):
        name = parameter.arg
        if name in site.scope.variables and site.knows(name):
            yield f"{name}={name}", 1
        for owner in ("self", *site.variables):
            uses = site.idioms.attributes.get(owner, ()) if site.knows(owner) else ()
            for attribute in dict.fromkeys(use.attr for use in uses if use.attr.lstrip("_") == name):
                yield f"{name}={owner}.{attribute}", 0.7
        if isinstance(default, ast.Constant) and isinstance(default.value, bool):
            yield f"{name}={not default.value}", 0.4


def _from_callers(site: Site, call: ast.Call) -> Iterator[tuple[str, float]]:
    for file in site.project:
        for other in file.calls.get(called(call), [])[:_MOST_EXAMPLES]:
            for keyword in other.keywords:
                if keyword.arg and file.is_short(keyword.value) and site.can_borrow(keyword.value):
                    near = site.nearness(other) if file is site.idioms else 0.3
                    yield file.source.segment(keyword), near * 0.8


def forward_arguments(site: Site) -> Iterator[Change]:
    """A call is given the function's own `*args` or `**kwargs`."""
    if not isinstance(call := site.node, ast.Call) or not (function := site.scope.function):
        return
    weight = 1 if called(call) == function.name or site.parent is site.statement else 0.3
    if (rest := function.args.kwarg) and all(keyword.arg for keyword in call.keywords):
        yield with_argument(site, call, f"**{rest.arg}", weight * (0.4 if site.scope.reads[rest.arg] else 1))
    named = any(keyword.arg for keyword in call.keywords)
    if (rest := function.args.vararg) and not site.scope.reads[rest.arg] and not named:
        yield with_argument(site, call, f"*{rest.arg}", weight)


def borrow_argument(site: Site) -> Iterator[Change]:
    """A call gains the next positional argument that other calls pass, or that the callee names."""
    if not isinstance(call := site.node, ast.Call) or not called(call) or call.keywords:
        return
    at, options = len(call.args), []
    for other in site.idioms.calls.get(called(call), [])[:_MOST_EXAMPLES]:
        if len(other.args) == at + 1 and site.idioms.is_short(extra := other.args[at]):
            same = list(map(site.code, other.args[:at])) == list(map(site.code, call.args))
            if site.can_borrow(extra) and not isinstance(extra, ast.Starred):
                options.append((site.code(extra), site.nearness(other) * (1 if same else 0.3)))
    for function in _definitions(site, call):
        required = function.args.args[: len(function.args.args) - len(function.args.defaults)]
        missing = [p.arg for p in required if p.arg not in ("self", "cls")][at:]
        options += [(name, 1) for name in missing[:1] if site.knows(name)]
    yield from (with_argument(site, call, text, weight) for text, weight in likeliest(options, 3))
