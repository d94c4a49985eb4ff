"""Starting a small model's reply for it, so that it spends no tokens on prose, docstrings or examples."""

import re
import textwrap
from dataclasses import dataclass

from genesis_cluster.core.proposers.rewrite.rotation import Round, Style
from genesis_cluster.core.proposers.rewrite.syntax import has_docstring, margin
from genesis_cluster.core.proposers.source import Function, first_line

_FENCE = "```python"
# No more than four, which is all that OpenAI's protocol allows.
_AFTER_FUNCTION = ("\n```", "\n#", "\nprint(", "\nassert ")
_DIFF_START = "```diff\n@@ ... @@\n-"
_AFTER_HUNK = ("\n```", "\n ", "\n-", "\n@@")
_REST_OF_HUNK = re.compile(r"(?!```).*(?:\n\+.*)*(?:\s*\Z|\n```)")
_RUN_UP = 2
_UNINDENTED_BODY = re.compile(r"(?=\n+\S).*\nreturn\b", re.DOTALL)
# Where a docstring's quotes and the line break are one token, a model that was given the quotes repeats them.
_STRAY_QUOTES = re.compile(r'^"+(?=\n)')
_CONTINUATION = re.compile(r"(?:[ (]|\s*\n[ \t])(?!\s*```)")


@dataclass(frozen=True)
class Prefill:
    text: str
    """It ends in no blank: tokenizers join those to what follows, and some servers refuse them."""
    stop: tuple[str, ...]
    kept: str
    """The part of it that belongs to the answer."""
    indent: str = ""
    """That of the function's body."""

    def joined(self, reply: str) -> str:
        reply = _STRAY_QUOTES.sub("", reply) if self.text.endswith('"""') else reply
        if _UNINDENTED_BODY.match(reply):
            reply = "\n" + textwrap.indent(reply.lstrip("\n"), self.indent)
        return self.kept + reply if self.continued_by(reply) else reply

    def continued_by(self, reply: str) -> bool:
        """Some servers take a prefill for a finished turn, and their model starts again."""
        if self.text.startswith(_DIFF_START):
            return bool(_REST_OF_HUNK.match(reply))
        reply = _STRAY_QUOTES.sub("", reply)
        return bool(_CONTINUATION.match(reply) or _UNINDENTED_BODY.match(reply))


def prefill_for(round_: Round) -> Prefill | None:
    if round_.style is Style.DIFF:
        text = f"{_DIFF_START}{round_.region.document.lines[round_.line - 1]}\n+"
        return Prefill(text, _AFTER_HUNK, text)
    if hole := round_.hole:
        start = max(hole.first - _RUN_UP, hole.function.body[has_docstring(hole.function)].lineno)
        run_up = [line for line in hole.lines[start - 1 : hole.first - 1] if line.lstrip()[:1] not in "#"]
        return Prefill("\n".join([_FENCE, *run_up, hole.lead]), stop=("\n",), kept=hole.lead)
    region, function = round_.region, round_.region.node
    if not isinstance(function, Function) or function.body[0].lineno == function.lineno:
        return None
    size = first_line(function.body[0]) - region.first
    lines, indent = region.shown[:size], margin(region.shown[size])
    if round_.style is Style.AFRESH:
        lines = region.outline
    elif has_docstring(function):
        # Without one the model writes one. Grafting puts the real one back.
        lines.append(indent + '"""See above."""')
    text = "\n".join([_FENCE, *lines]).rstrip()
    return Prefill(text, _AFTER_FUNCTION, text, indent)
