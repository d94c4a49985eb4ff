"""From an accepted fix to a schema."""

import ast
import difflib
import hashlib
import logging
from collections.abc import Iterator
from itertools import islice

from genesis_cluster.base.secrets.privacy import find_secrets, redact
from genesis_cluster.core.evaluation.layout import Layout
from genesis_cluster.core.proposers.schemas.calls import fitted, rename
from genesis_cluster.core.proposers.schemas.imports import Import, aliases_of, imports_of
from genesis_cluster.core.proposers.schemas.pattern import HOLE, Bindings, Pattern, nodes, unify, variables
from genesis_cluster.core.proposers.source import Function, Source
from genesis_cluster.faculties.learning.schemas.abstraction import abstract
from genesis_cluster.faculties.learning.schemas.differences import Spot, spots
from genesis_cluster.v1.dream_pb2 import NeededImport, Rule, Schema
from genesis_cluster.v1.workspace_pb2 import Changes, FileState

log = logging.getLogger(__name__)

MOST_RULES = 4
MOST_SPOTS = 64
# A larger rule would match nothing but the code that it came from.
MOST_NODES = 120
MOST_FREE_HOLES = 3
MOST_FILE_BYTES = 1 << 20
EXAMPLE_LINES = 12


def generalise(changes: Changes, *, named_only: bool = False) -> Schema | None:
    """None if the fix is too large, changes no existing Python code, or holds a secret.

    With `named_only`, only the rules that look for a particular name are kept.
    """
    try:
        return _generalise(changes, named_only)
    except Exception:
        # One odd fix must not hold up the commits or the goals behind it.
        log.exception("a fix could not be generalised")
        return None


def holds_secret(schema: Schema) -> bool:
    return bool(find_secrets("\n".join(_texts(schema))))


def _texts(schema: Schema) -> Iterator[str]:
    """As they stood in the code. The shield knows a password by the name that it is given."""
    for rule in schema.rules:
        yield from (rule.before, rule.after, rule.place, rule.form)
        for free in rule.free_holes:
            yield from (free.hole, f"{free.variable} = {free.constant}" if free.constant else free.variable)
    yield from (needed.statement for needed in schema.imports)


def _generalise(changes: Changes, named_only: bool) -> Schema | None:
    found = [(spot, old, new) for old, new in _sources(changes) for spot in spots(old.tree, new.tree)]
    # Imports, constants and the like follow from the code that uses them.
    found = [each for each in found if not _is_heading(each[0])] or found
    if len(found) > MOST_SPOTS:
        return None
    rules: dict[tuple[str, str], Rule] = {}
    needed: dict[str, NeededImport] = {}
    example = ""
    for spot, old, new in found:
        rule = None if any(_makes(each, spot) for each in rules.values()) else _rule(spot, old, new)
        if rule and (Pattern.of(rule).needs or not named_only):
            rules.setdefault((rule.before, rule.after), rule)
            needed |= {each.name: each for each in _imports(Pattern.of(rule), old, new)}
            example = example or _example(old, new)
    if len(rules) > MOST_RULES and not named_only:
        return _generalise(changes, named_only=True)
    schema_id = hashlib.sha256(repr(sorted(rules)).encode()).hexdigest()[:10]
    schema = Schema(id=schema_id, rules=rules.values(), imports=needed.values(), example=redact(example))
    return schema if 0 < len(rules) <= MOST_RULES and not holds_secret(schema) else None


def _sources(changes: Changes) -> Iterator[tuple[Source, Source]]:
    layout = Layout({}, ())
    for before, after in zip(changes.before, changes.after, strict=False):
        small = max(len(before.content), len(after.content)) <= MOST_FILE_BYTES
        if small and before.path.endswith(".py") and not layout.is_test(before.path, before.content):
            old, new = _parsed(before), _parsed(after)
            if old and new and not HOLE.search(old.text + new.text):
                _empty_unchanged_functions(old, new)
                for source in (old, new):
                    rename(ast.walk(source.tree), {alias: name for name, alias in aliases_of(source).items()})
                yield old, new


def _parsed(file: FileState) -> Source | None:
    """Unlike `parse`, it does not walk the whole tree to see how deep it is. Little of it will be read."""
    try:
        return Source(file.path, file.content)
    except (SyntaxError, ValueError, LookupError, RecursionError, MemoryError):
        return None


def _empty_unchanged_functions(old: Source, new: Source) -> None:
    """They are most of a file, and comparing their trees would take most of the time."""
    earlier, later = (
        [(source.segment(node), node) for node in _outer_functions(source.tree)] for source in (old, new)
    )
    unchanged = dict(earlier).keys() & dict(later).keys()
    for text, node in (*earlier, *later):
        if text in unchanged and "import " not in text:
            node.body = [ast.Pass()]


def _outer_functions(holder: ast.Module | ast.ClassDef) -> Iterator[Function]:
    for node in holder.body:
        if isinstance(node, ast.ClassDef):
            yield from _outer_functions(node)
        elif isinstance(node, Function):
            yield node


def _makes(rule: Rule, spot: Spot) -> bool:
    pattern = Pattern.of(rule) if isinstance(spot.before, list) else fitted(Pattern.of(rule), spot.before)
    bindings: Bindings = {}
    return unify(pattern.before, spot.before, bindings) and unify(pattern.after, spot.after, bindings)


def _is_heading(spot: Spot) -> bool:
    if not (isinstance(spot.before, list) and isinstance(spot.after, list)):
        outside = not (spot.functions or isinstance(spot.parent, ast.arguments))
        return outside and not any(isinstance(node, ast.Call | ast.Name) for node in nodes(spot.before))
    kinds = Import | ast.Assign if isinstance(spot.parent, ast.Module) else Import
    return all(isinstance(node, kinds) for node in {*spot.before} ^ {*spot.after})


def _rule(spot: Spot, old: Source, new: Source) -> Rule | None:
    assigned = {
        target.id: node.value
        for source in (old, new)
        for node in source.tree.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    constants = {
        name: ast.unparse(value) for name, value in assigned.items() if isinstance(value, ast.Constant)
    }
    local = {
        node.arg if isinstance(node, ast.arg) else node.id
        for function in spot.functions
        for node in ast.walk(function)
        if isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
    }
    rule = abstract(spot, local | assigned.keys(), constants)
    if rule is None or len(rule.free_holes) > MOST_FREE_HOLES:
        return None
    try:
        pattern = Pattern.of(rule)
    except SyntaxError:
        # Holes fit wherever an expression does, but not in the likes of a `case` pattern.
        return None
    return (
        rule
        if sum(1 for side in (pattern.before, pattern.after) for _ in nodes(side)) <= MOST_NODES
        else None
    )


def _imports(pattern: Pattern, old: Source, new: Source) -> Iterator[NeededImport]:
    earlier, later = imports_of(old), imports_of(new)
    taken = (aliases_of(old).get(name, name) for name in variables(pattern.before))
    origins = {_module(earlier[name][0]) for name in taken if name in earlier}
    for name in variables(pattern.after):
        match later.get(aliases_of(new).get(name, name)):
            case ast.ImportFrom() as node, _:
                alone = ast.unparse(ast.ImportFrom(node.module, [ast.alias(name)], node.level))
                yield NeededImport(name=name, statement=alone, moved=_module(node) not in origins)
            case _, alias:
                yield NeededImport(name=name, statement=ast.unparse(ast.Import([alias])), moved=True)


def _module(node: Import) -> str:
    return "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""


def _example(old: Source, new: Source) -> str:
    lines = islice(difflib.unified_diff(old.lines, new.lines, n=0, lineterm=""), 2, None)
    return "\n".join(islice((line[:200] for line in lines if not line.startswith("@@")), EXAMPLE_LINES))
