"""The rule against blind edits whose new condition may be a coincidence of the tests' inputs."""

import ast
from collections.abc import Iterator

from genesis_cluster.core.evaluation.findings import Finding, Place
from genesis_cluster.core.evaluation.judged_change import JudgedChange

_TEXT_TESTS = ("startswith", "endswith", "isdigit", "isspace", "isalpha", "isupper", "islower")


def blind_edit_guesses_no_condition(patch: JudgedChange) -> Iterator[Finding]:
    """A few examples share many a prefix or size. None, emptiness, sign and class are seldom chance."""
    for source in patch.sources if patch.request.blind else ():
        old, new = (list(_clauses(tree)) for tree in (source.old, source.new))
        # A condition that the file has elsewhere was written by someone who knew.
        known = {ast.dump(node) for node in ast.walk(source.old) if isinstance(node, ast.Compare | ast.Call)}
        for clause in new if len(new) > len(old) else ():
            if _is_particular(clause) and ast.dump(clause) not in known:
                yield Finding.review(
                    f"a blind edit adds the condition `{ast.unparse(clause)}`, which may only happen to fit "
                    "the tests' inputs",
                    Place(source.path, clause.lineno),
                )


def _clauses(tree: ast.AST) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        match node:
            case ast.If(test=test) | ast.While(test=test) | ast.IfExp(test=test):
                parts = [test]
            case ast.BoolOp(values=parts) | ast.comprehension(ifs=parts):
                pass
            case _:
                continue
        for part in parts:
            bare = part.operand if isinstance(part, ast.UnaryOp) else part
            if not isinstance(bare, ast.BoolOp):
                yield bare


def _is_particular(clause: ast.expr) -> bool:
    match clause:
        case ast.Call(func=ast.Attribute(attr=name)):
            return name in _TEXT_TESTS
        case ast.Compare(left=left, comparators=[right]):
            constants = (side.value for side in (left, right) if isinstance(side, ast.Constant))
            return any(value not in (None, "", 0, 1) for value in constants)
    return False
