"""What the model is asked. Parts that stay the same come first, so that servers can cache them."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from genesis_cluster.base.token_counts import TURN_OVERHEAD, estimate_tokens
from genesis_cluster.core.ports import Problem
from genesis_cluster.core.proposers.rewrite.excerpts import Excerpt
from genesis_cluster.core.proposers.rewrite.failure_text import (
    brief_failure,
    code_of,
    most_relevant,
    parameters_of,
)
from genesis_cluster.core.proposers.rewrite.fitting import Priority, Section, fit
from genesis_cluster.core.proposers.rewrite.holes import MASK
from genesis_cluster.core.proposers.rewrite.prefill import Prefill
from genesis_cluster.core.proposers.rewrite.regions import Region
from genesis_cluster.core.proposers.rewrite.rotation import Round, Style
from genesis_cluster.core.proposers.rewrite.syntax import (
    Import,
    definitions,
    imported_names,
    lines_of,
    parse_lines,
    used_names,
)
from genesis_cluster.core.proposers.rewrite.values import VALUES_TOKENS
from genesis_cluster.core.proposers.source import Function, last_line
from genesis_cluster.internal.model_pb2 import Prompt, Role, Turn

# A genome may replace these two, but not the rules.
PERSONA = "You are an expert programmer."
REQUEST = "Fix the bug."
RULES = "Reply with code only. Never change or special-case the tests."
EDIT_FORMAT = "{path}\n<<<<<<< SEARCH\nthe exact lines to change\n=======\nthe new lines\n>>>>>>> REPLACE"
LARGE_CONTEXT = 16_000
"""A model that holds this much is taken to read quickly, and is shown the other suspects too."""
SHORTEST_REPLY = 96
INFILL_REPLY = 48
DIFF_REPLY = 96
# The most that a small model is shown of each, by `estimate_tokens`.
BRIEF_TEST = 200
BRIEF_BACKGROUND = 250
BRIEF_FAILURE = 110
LONGEST_REMINDER = 90
"""In characters."""


@dataclass(frozen=True)
class Setback:
    reply: str
    reason: str


@dataclass(frozen=True)
class Question:
    round: Round
    others: Sequence[Region]
    setback: Setback | None
    prefill: Prefill | None
    values: str = ""


def build_prompt(problem: Problem, question: Question, context_tokens: int, reply_scale: int) -> Prompt:
    least, usual = _reply_tokens(question)
    usual *= reply_scale * (4 if context_tokens >= LARGE_CONTEXT else 1)
    prompt = Prompt(
        name=question.round.style.name.lower(), max_output_tokens=max(min(usual, context_tokens // 3), least)
    )
    system = f"{problem.policy.genome.persona or PERSONA} {RULES}"
    turns = [Turn(role=Role.ROLE_SYSTEM, text=system), Turn(role=Role.ROLE_USER)]
    if prefill := question.prefill:
        turns.append(Turn(role=Role.ROLE_ASSISTANT, text=prefill.text))
        prompt.stop.extend(prefill.stop)
    taken = prompt.max_output_tokens + sum(estimate_tokens(turn.text) + TURN_OVERHEAD for turn in turns)
    # Scaled so that a small, slow model gets a short prompt although more would fit.
    cap = min(max(context_tokens // 16, 200), 2000)
    sections = _sections(problem, question, cap, small=context_tokens < LARGE_CONTEXT)
    turns[1].text = fit(list(sections), context_tokens - taken)
    prompt.turns.extend(turns)
    return prompt


def recollection(problem: Problem) -> Section:
    return Section("From memory, and perhaps out of date:", problem.recalled, Priority.BACKGROUND, 250)


def _reply_tokens(question: Question) -> tuple[int, int]:
    """The least that an answer needs, and what it is given where there is room."""
    region = question.round.region
    if question.round.hole:
        # Left to itself, a model may think first or write the whole function.
        return INFILL_REPLY, INFILL_REPLY if question.prefill else 300
    if question.round.style is Style.DIFF:
        return SHORTEST_REPLY, DIFF_REPLY if question.prefill else 300
    if not (region.node or region.syntax_error):
        return SHORTEST_REPLY, 400
    least = max(estimate_tokens("\n".join(region.body if question.prefill else region.lines)), SHORTEST_REPLY)
    return least, least * 3 // 2 + (0 if question.prefill else 160)


def _sections(problem: Problem, question: Question, cap: int, *, small: bool) -> Iterator[Section]:
    region = question.round.region
    most = min(cap, BRIEF_BACKGROUND) if small else cap
    background = Section(
        f"From {region.path}:", _surroundings(region), Priority.BACKGROUND, most, fenced=True
    )
    yield Section("Goal:", problem.description, Priority.GOAL, cap)
    yield recollection(problem)
    if question.round.style is Style.AFRESH:
        yield background
        if question.prefill:
            yield Section("", f"Write the Python function {region.title}, as its docstring describes it.")
        else:
            yield Section("Complete this Python function:", _fenced(region, region.outline))
            yield Section("", "Reply with the whole function in one code block.")
        return
    test = most_relevant(problem, region)
    failure = test.message or problem.survey.output
    brief = small and bool(region.suspects)
    code = code_of(problem, test, brief=brief)
    yield Section("This test fails:", code, Priority.TEST, BRIEF_TEST if brief else cap, fenced=True)
    if brief:
        parameters = "" if question.values else parameters_of(test)
        yield Section("Its parameters:", parameters, Priority.TEST, BRIEF_FAILURE)
        failure = brief_failure(failure, code)
        yield Section("Failure:", failure, Priority.FAILURE, BRIEF_FAILURE)
    else:
        yield Section("Failure:", failure, Priority.FAILURE, cap)
    if question.round.excerpt:
        yield from _excerpt_sections(question, question.round.excerpt, failure, problem.policy.genome.request)
        return
    yield background
    if hole := question.round.hole:
        yield Section(f"A wrong part of {region.path} was taken out:", _fenced(region, hole.masked()))
        yield Section("", f"Reply with that one line, with the right code in place of {MASK}.")
        return
    for other in question.others:
        yield Section(
            f"Also involved, {other.title}:", "\n".join(other.lines), Priority.OTHERS, cap, fenced=True
        )
    yield Section(f"The bug may be in {region.title}:", _fenced(region, region.shown))
    if setback := question.setback:
        yield Section("An earlier reply, which did not work:", setback.reply, Priority.ATTEMPT, 2 * cap)
        yield Section("What went wrong with it:", setback.reason, Priority.SETBACK, cap // 2)
    yield Section("", _instruction(question, problem.policy.genome.request or REQUEST))


def _excerpt_sections(question: Question, excerpt: Excerpt, failure: str, request: str) -> Iterator[Section]:
    """Questions about one excerpt begin alike, so the engine reads again only from where they differ."""
    region, hole = question.round.region, question.round.hole
    yield Section(f"The bug is in {region.path}:", _fenced(region, excerpt.shown(hole)))
    yield Section("Values in that test:", question.values, Priority.ATTEMPT, 2 * VALUES_TOKENS)
    if hole:
        yield Section("", f"Reply with the right code in place of {MASK}.")
        return
    # Left to choose, a small model changes an early line, whichever is wrong. The failure is by now far back.
    wrong = excerpt.lines[question.round.line - 1].strip()
    reminder = failure.partition("\n")[0][:LONGEST_REMINDER]
    ask = request or "Change it so that the test passes."
    yield Section("This line is wrong:", f"{wrong}\n{reminder}\n{ask} Reply with a diff.")


def _instruction(question: Question, request: str) -> str:
    region = question.round.region
    if region.syntax_error:
        return f"It has a syntax error: {region.syntax_error}. Reply with it, corrected, in one code block."
    if not region.node:
        return f"{request} Reply with edits in this form:\n{EDIT_FORMAT.format(path=region.path)}"
    kind = "function" if isinstance(region.node, Function) else "statement"
    ask = f"{request} Reply with the whole corrected {kind} in one code block."
    elsewhere = f" If the bug is elsewhere, reply with edits in this form:\n{EDIT_FORMAT.format(path='path')}"
    return ask + elsewhere if question.others else ask


def _fenced(region: Region, lines: list[str]) -> str:
    return "\n".join(["```python" if region.path.endswith(".py") else "```", *lines, "```"])


def _surroundings(region: Region) -> str:
    """What the region's code uses from its own file: imports and variables, and signatures of the rest."""
    lines = region.document.lines
    if not region.node or not isinstance(tree := parse_lines(lines), ast.Module):
        return ""
    used = used_names([region.node])
    shown = [lines_of(lines, n) for n in tree.body if isinstance(n, Import) and imported_names(n) & used]
    holders = set()
    for name, node in definitions(tree.body):
        inside = node.lineno <= region.last and region.first <= last_line(node)
        if isinstance(node, ast.ClassDef) and (inside or name[-1] in used):
            holders.add(name)
            shown.append([lines[node.lineno - 1]])
        elif inside or (name[:-1] and name[:-1] not in holders):
            continue
        elif name[-1] == "__init__" or (name[-1] in used and not isinstance(node, Function)):
            shown.append(lines_of(lines, node))
        elif name[-1] in used and isinstance(node, Function):
            header = lines[node.lineno - 1 : max(node.body[0].lineno - 1, node.lineno)]
            shown.append([*header[:-1], f"{header[-1]} ..."])
    return "\n".join(line for part in shown for line in part)
