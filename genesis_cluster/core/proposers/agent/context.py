"""Turns the stored conversation into a prompt that fits.

A trim changes the memo itself, and frees more than it must. So the prompts between two trims each begin
with the one before, and a server can reuse what it has read.
"""

from collections.abc import Iterator

from genesis_cluster.base.token_counts import estimate_tokens, prompt_tokens, turn_tokens
from genesis_cluster.core.proposers.agent import text_protocol
from genesis_cluster.core.proposers.agent.briefing import SYSTEM
from genesis_cluster.core.proposers.agent.browsing import shortened
from genesis_cluster.core.proposers.agent.plans import outline
from genesis_cluster.core.proposers.agent.tools import Tools, describe
from genesis_cluster.errors import CapabilityFault
from genesis_cluster.internal.model_pb2 import ROLE_ASSISTANT, ROLE_SYSTEM, Prompt, Turn
from genesis_cluster.stored.agent_pb2 import AgentMemo, Round

SMALLEST_NATIVE_CONTEXT = 8192
"""Below it, the tools' schemas would take too much of the room."""
LEAST_WORKING_TOKENS = 400
SHARE_KEPT = 0.6
TRIMMED = "[old output trimmed]"


def result_tokens(context_tokens: int) -> int:
    return min(context_tokens // 6, 8000)


def build_prompt(memo: AgentMemo, opening: str, tools: Tools, context_tokens: int) -> Prompt:
    native = not memo.text_protocol and context_tokens >= SMALLEST_NATIVE_CONTEXT
    prompt = Prompt(name="agent", max_output_tokens=min(context_tokens // 4, 8192))
    if native:
        prompt.tools.extend(describe(tools))
    else:
        prompt.stop.append(text_protocol.RESULT_TAG)
    prompt.turns.add(
        role=ROLE_SYSTEM, text=SYSTEM if native else f"{SYSTEM}\n\n{text_protocol.manual(tools)}"
    )
    first = prompt.turns.add(text=opening)
    room = context_tokens - prompt.max_output_tokens - prompt_tokens(prompt)
    recap = _recap(memo)
    if (spare := room - estimate_tokens(recap)) < LEAST_WORKING_TOKENS:
        raise CapabilityFault(
            "context_too_small",
            f"the goal, the tools and the agent's notes exceed the model's context by about "
            f"{LEAST_WORKING_TOKENS - spare} tokens\nRaise context_tokens, or set larger_model.",
        )
    if estimate_tokens(memo.recap) + sum(_cost(round_, native) for round_ in memo.rounds) > room:
        memo.recap = recap
        _trim(memo, spare, native)
    first.text += memo.recap
    prompt.turns.extend(turn for round_ in memo.rounds for turn in _turns(round_, native))
    return prompt


def _trim(memo: AgentMemo, room: int, native: bool) -> None:
    """Old output goes first, then old rounds, and last the middle of the newest output."""
    rounds = memo.rounds
    costs = [_cost(round_, native) for round_ in rounds]
    for index, round_ in enumerate(rounds[:-1]):
        if sum(costs) > room * SHARE_KEPT:
            for result in round_.results:
                # A short result, such as a refusal, is worth more than it costs.
                result.text = TRIMMED if len(result.text) > 200 else result.text
            costs[index] = _cost(round_, native)
    while len(rounds) > 1 and sum(costs) > room * SHARE_KEPT:
        del rounds[0], costs[0]
    if sum(costs) <= room:
        return
    newest, tokens = rounds[0], room
    texts = [result.text for result in newest.results]
    while _cost(newest, native) > room:
        if not (tokens := tokens * 2 // 3):
            rounds.pop()
            return
        for result, text in zip(newest.results, texts, strict=True):
            result.text = shortened(text, tokens)


def _recap(memo: AgentMemo) -> str:
    parts = {"Your notes:": memo.notes, "Your plan:": outline(memo.plan), "Changed:": sorted(memo.changed)}
    kept = ("\n".join([heading, *lines]) for heading, lines in parts.items() if lines)
    return "\n\n".join(["", "[Some of your earlier work was trimmed from this conversation.]", *kept])


def _cost(round_: Round, native: bool) -> int:
    return sum(map(turn_tokens, _turns(round_, native)))


def _turns(round_: Round, native: bool) -> Iterator[Turn]:
    if native and round_.native:
        yield Turn(role=ROLE_ASSISTANT, text=round_.text, calls=round_.calls)
        yield Turn(results=round_.results, text=round_.remark)
        return
    said = [round_.text, *(text_protocol.write_call(call) for call in round_.calls if round_.native)]
    # Some servers refuse an empty turn.
    yield Turn(role=ROLE_ASSISTANT, text="\n".join(said).strip() or "(nothing)")
    yield Turn(
        text="\n".join([*text_protocol.write_results(round_.calls, round_.results), round_.remark]).strip()
    )
