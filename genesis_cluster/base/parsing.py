"""`ast.parse` and `ast.literal_eval`, safe to call while another thread parses.

Before 3.11.8, CPython counts a tree's depth in a variable that all threads share. If the garbage collector
runs a finalizer while a tree is built, another parse can begin, and the first then fails with a SystemError.
"""

import ast
from collections.abc import Callable
from typing import Any, TypeVar, cast

Parser = TypeVar("Parser", bound=Callable[..., Any])


def _repeated_if_disturbed(parser: Parser) -> Parser:
    def parse(*arguments: Any, **named: Any) -> Any:
        while True:
            try:
                return parser(*arguments, **named)
            except SystemError as error:
                if "recursion depth mismatch" not in str(error):
                    raise

    return cast(Parser, parse)


parse_python = _repeated_if_disturbed(ast.parse)
parse_literal = _repeated_if_disturbed(ast.literal_eval)
