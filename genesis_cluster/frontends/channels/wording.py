"""Goals and actions, as notices."""

from genesis_cluster.base.enums import enum_name
from genesis_cluster.frontends.channels.notice import Notice
from genesis_cluster.v1.goal_pb2 import Goal, State, Status
from genesis_cluster.v1.peer_pb2 import PeerEvent
from genesis_cluster.v1.trust_pb2 import Action, Phase, Realm, Risk

GOAL_CHARACTERS = 200


def standing_of(goal: Goal) -> str:
    standing = enum_name(Status, goal.status) if goal.status else enum_name(State, goal.state)
    return standing.replace("_", " ") + (
        f", says peer {goal.peer.id}" if goal.peer.HasField("verdict") else ""
    )


def headline_of(goal: Goal) -> str:
    return goal.description.strip().partition("\n")[0][:GOAL_CHARACTERS]


def about_goal(goal: Goal) -> Notice:
    """It leaves out the patch, so that no code leaves the machine unasked."""
    lines = [goal.repo, headline_of(goal), *goal.reasons, goal.fault.message]
    if (targets := goal.evidence.targets).total:
        lines.append(f"{targets.passed} of {targets.total} failing tests now pass")
    if goal.missing_keys:
        lines.append(f"It needs {', '.join(goal.missing_keys)}. With that set, run: genesis watch {goal.id}")
    return Notice(
        event="goal_ended" if goal.state == State.STATE_DONE else "goal_waiting",
        subject=goal.id,
        title=f"Goal {goal.id}: {standing_of(goal)}",
        body="\n".join(dict.fromkeys(filter(None, lines))),
        commands=[f"show {goal.id}"],
    )


def about_approval(action: Action) -> Notice:
    stakes = f"{enum_name(Realm, action.realm)}, {enum_name(Risk, action.risk)} risk"
    # Shortest first, so that a long one cannot push the others out of the message.
    arguments = sorted((f"{name}: {value}" for name, value in action.arguments.items() if value), key=len)
    return Notice(
        event="approval_waiting",
        subject=action.id,
        title=f"Action {action.id} waits for approval ({stakes})",
        body="\n".join([action.summary, f"asked by: {action.source}", *arguments]),
        commands=([f"show {action.goal}"] if action.goal else [])
        + [f"approve {action.id}", f"deny {action.id}"],
    )


def about_outcome(action: Action) -> Notice:
    return Notice(
        event="action_taken",
        subject=action.id,
        title=f"Action {action.id}: {enum_name(Phase, action.phase)}",
        body=f"{action.summary}\n{action.history[-1].note}".strip(),
    )


def about_peer(event: PeerEvent) -> Notice:
    since = f"at {event.time.ToDatetime():%Y-%m-%d %H:%M} UTC"
    return Notice(
        event="peer_silent" if event.silent else "peer_back",
        subject=event.peer,
        title=f"Peer {event.peer} is {'silent' if event.silent else 'back'}",
        body="\n".join(filter(None, [event.name, since, event.problem])),
    )
