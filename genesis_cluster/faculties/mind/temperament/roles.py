"""Each gauge's decision, in words, and the faculty whose switch turns it off."""

from dataclasses import dataclass

from genesis_cluster.config import MindFaculty
from genesis_cluster.faculties.mind.temperament import leaning

CURIOUS, AILING, NEEDY = 0.75, 0.3, 0.7


@dataclass(frozen=True)
class Role:
    faculty: MindFaculty | None
    """None for a vital: it is a measurement, and what acts on it has a switch of its own."""
    neutral: float
    """What it reads while it is off."""
    steers: str
    through: tuple[MindFaculty, ...] = ()
    """The other faculties without which it decides nothing."""


_IF_ASKED = "with `temperament` on"
_VITAL = Role(None, 1, f"below {AILING}, raises a health signal", ("health",))


ROLES = {
    "frustration": Role(
        "emotions", 0, f"above {leaning.FRUSTRATED}, goals begin with the larger model, {_IF_ASKED}"
    ),
    "curiosity": Role(
        "emotions", 0, f"above {CURIOUS}, an unsolved goal is tried again when idle", ("exploring", "goals")
    ),
    "confidence": Role(
        "emotions", 0.5, f"below {leaning.UNSURE}, edit search's head start is halved, {_IF_ASKED}"
    ),
    "caution": Role("emotions", 0, f"above {leaning.CAUTIOUS}, only promoted schemas are tried, {_IF_ASKED}"),
    "satisfaction": Role("emotions", 0, "lengthens the mind's back-off"),
    "disk": _VITAL,
    "ram": _VITAL,
    "queue": _VITAL,
    "models": _VITAL,
    "sandboxes": _VITAL,
    "success": _VITAL,
    "rest": Role("energy", 0, f"above {NEEDY}, the mind puts off work of its own"),
    "upkeep": Role("emotions", 0, f"above {NEEDY}, the stores are tidied", ("health",)),
    "knowledge": Role("emotions", 0, f"above {NEEDY}, a dream starts", ("health",)),
    "guidance": Role("emotions", 0, f"above {NEEDY}, the mind proposes nothing new"),
    "energy": Role(
        "energy",
        1,
        f"below {leaning.TIRED}, plans have {leaning.STEPS_WHEN_TIRED} steps at most, {_IF_ASKED}",
    ),
}
