"""When an agenda has its turn. While nothing happens, the turns grow further apart."""

from genesis_cluster.v1.mind_pb2 import Agenda

MOST_DOUBLINGS = 4


def has_turn(agenda: Agenda, now: float, tick_seconds: float) -> bool:
    # Ticks are not punctual, so the nearest one counts.
    return now >= agenda.next_turn.seconds - tick_seconds / 2


def back_off(agenda: Agenda, now: float, tick_seconds: float, satisfaction: float) -> int:
    """After a turn. Returns how many ticks satisfaction added to the pause."""
    skipped = (1 << min(agenda.quiet_turns, MOST_DOUBLINGS)) - 1
    added = int(skipped * satisfaction)
    agenda.quiet_turns += 1
    agenda.next_turn.FromSeconds(int(now + (1 + skipped + added) * tick_seconds))
    return added


def rouse(agenda: Agenda) -> None:
    agenda.quiet_turns = 0
    agenda.ClearField("next_turn")
