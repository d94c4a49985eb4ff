"""Ids that users see and type: of goals, actions, experiments and chats."""

import uuid


def new_id() -> str:
    """Whoever asks chooses it, so that a request that is sent twice is carried out once."""
    return uuid.uuid4().hex[:12]


def episode_id(goal_id: str) -> str:
    """The id of the memory that a goal leaves."""
    return f"goal-{goal_id}"
