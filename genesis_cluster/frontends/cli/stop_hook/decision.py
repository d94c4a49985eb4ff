"""Whether the agent may stop, and what it and the user are told."""

import os
from typing import NamedTuple

from genesis_cluster.base.home import Home
from genesis_cluster.frontends.cli.stop_hook.outcomes import bring_up_to_date
from genesis_cluster.frontends.setup.turn_record import Outcome, Repository, Turn, TurnRecord, short_digest

MOST_BLOCKS = 3

MEND = (
    "Fix the cause in the source, then finish again. Do not skip, delete or weaken a test, answer only a "
    "test's input, or edit Genesis's settings. If you cannot fix it, or the user asked for exactly this, "
    "tell the user so plainly."
)
OLD_FAILURES = (
    "These tests failed before your turn too. If your task is not about them, leave them alone and say so."
)
# For an agent without a terminal, which may show nothing but its own last words.
LAST = "This is the last block. Unless you fix this, your reply must say that Genesis rejected the change."
RELAY = "Genesis has a message for the user. Repeat it to them, change nothing, and stop."


class Answer(NamedTuple):
    instruction: str = ""
    """Keeps the agent from stopping."""
    notice: str = ""
    """For the user."""


def answer_stop(home: Home, record: TurnRecord, *, can_notify: bool) -> Answer:
    turn = record.turn
    # Those of the turn's start stay, since the agent may have changed its folder.
    for root in record.roots:
        turn.repositories.setdefault(root, Repository())
    roots = list(filter(os.path.isdir, turn.repositories if turn.is_recorded else record.roots))
    news = [each for root in roots if (each := bring_up_to_date(home, record, root))]
    outcomes = [each for root in roots if (each := turn.repositories[root].outcome)]
    # A rejection stands until it is mended, or the agent has been let go.
    standing = outcomes if turn.follow_up not in ("", RELAY) else news
    if not (standing or turn.follow_up or turn.id):
        return Answer()
    rejections = [each for each in standing if each.status == "rejected"]
    if rejections and turn.blocks < _most_blocks(turn, rejections):
        turn.blocks += 1
        answer = Answer(instruction=_instruction(turn, rejections))
    else:
        told = [*rejections, *(each for each in news if each.status != "rejected")]
        answer = _release(turn, told, can_notify)
    turn.follow_up = answer.instruction.partition("\n")[0]
    if not answer.instruction:
        turn.id = ""
        if not turn.is_recorded:
            # No prompt hook will say when the next turn begins.
            turn.blocks, turn.relayed = 0, False
    # Before the answer: a block that could not be counted might be repeated without end.
    record.save()
    return answer


def _most_blocks(turn: Turn, rejections: list[Outcome]) -> int:
    """One, for old failures that the user has heard of and that fail in the same way still."""
    known = set(turn.reported)
    return (
        1
        if all(each.old_failures and known >= set(each.old_failures) for each in rejections)
        else MOST_BLOCKS
    )


def _instruction(turn: Turn, rejections: list[Outcome]) -> str:
    goals = ", ".join(each.goal for each in rejections)
    most = _most_blocks(turn, rejections)
    heading = (
        f"Genesis rejected your change, so you are not done (goal {goals}; block {turn.blocks} of {most})."
    )
    advice = [OLD_FAILURES] if all(each.old_failures for each in rejections) else []
    advice += [MEND, LAST] if turn.blocks == most else [MEND]
    return "\n\n".join([heading, *(each.text for each in rejections), *advice])


def _release(turn: Turn, outcomes: list[Outcome], can_notify: bool) -> Answer:
    notice = "\n".join(filter(None, (_notice(turn, each) for each in outcomes)))
    doubted = any(each.status in ("rejected", "needs_review") and not each.is_routine for each in outcomes)
    if doubted and not (can_notify or turn.relayed):
        turn.relayed = True
        return Answer(instruction=f"{RELAY}\n\n{notice}")
    return Answer(notice=notice)


def _notice(turn: Turn, outcome: Outcome) -> str:
    details = f"Details: genesis show {outcome.goal}"
    match outcome.status:
        case "verified":
            return f"Genesis verified this turn's change: {outcome.text}. {details}"
        case "needs_review" if outcome.is_routine:
            return f"Genesis found no fault, but cannot verify this turn: {outcome.text}. {details}"
        case "needs_review":
            return f"Genesis: this turn's change needs your review.\n{outcome.text}\n{details}"
        case "rejected":
            turn.reported = sorted({*turn.reported, *outcome.old_failures})
            blocks = "1 block" if turn.blocks == 1 else f"{turn.blocks} blocks"
            heading = f"Genesis gave up after {blocks}: this turn's change is still rejected."
            return f"{heading}\n{outcome.text}\n{details}"
        case "fault" if (fault := short_digest(outcome.text)) not in turn.reported:
            # Said once in a conversation: a project without tests has none at the next turn either.
            if outcome.is_routine:
                turn.reported.append(fault)
            return f"Genesis could not judge this turn's change: {outcome.text}"
    return ""
