"""What of a result leaves a lender, what it signs, and what a borrower believes of it."""

import hashlib
import json
import re
import unicodedata

from google.protobuf.message import DecodeError, Message

from genesis_cluster.base.enums import enum_name
from genesis_cluster.internal.lending_pb2 import Answer, Order
from genesis_cluster.peers.protocol.encoding import Violation
from genesis_cluster.peers.protocol.orders import is_relative
from genesis_cluster.stored.goal_pb2 import GoalState
from genesis_cluster.v1.goal_pb2 import Goal, Severity, Status

MOST_ANSWER_BYTES = 2 << 20
VERDICTS = (Status.STATUS_VERIFIED, Status.STATUS_NEEDS_REVIEW, Status.STATUS_REJECTED)
LONGEST_TEXT = 4000
MOST_DOUBTS = 20

_TOLD = ("status", "reasons", "patch", "usage", "evidence", "fault", "findings", "suspects")
# `log` names a file of the lender's, and `suggested_tests` is code that users are invited to apply unread.
_UNTOLD = ("log", "suggested_tests")
_NAME = re.compile(r"[a-z0-9_]{1,80}")


def answer_of(ended: GoalState) -> bytes:
    return Answer(goal=_excerpt(ended.goal), doubts=ended.final.doubts).SerializeToString(deterministic=True)


def terms_of(order: Order) -> dict[str, object]:
    """The change, and the settings that a verdict on it depends on."""
    environment = order.workspace.environment
    return {
        "base": order.workspace.snapshot,
        "head": order.head,
        "kit": environment.kit.snapshot,
        "python": environment.kit.python if environment.interpreter else None,
        "virtualenvs": list(environment.kit.virtualenvs),
        "outputs": list(environment.kit.outputs),
        "test_command": environment.test_command,
        "setup_command": environment.setup_command,
        "services": list(environment.services),
        "import_paths": list(environment.import_paths),
        "variables": dict(environment.variables),
        "withheld": fingerprint([list(environment.withheld_paths), list(environment.withheld_variables)]),
        "protect": list(order.protect),
        "targets": list(order.targets),
        "allow": list(order.allow),
        "evidence_seconds": f"{order.workspace.limits.evidence_seconds:g}",
    }


def statement_of(lender: str, borrower: str, goal: str, order: Order, status: int, answer: bytes) -> str:
    """Each side works it out for itself."""
    return _json(
        {
            "lender": lender,
            "borrower": borrower,
            "goal": goal,
            **terms_of(order),
            "status": enum_name(Status, Status.ValueType(status)),
            "answer": hashlib.sha256(answer).hexdigest(),
        }
    )


def fingerprint(value: object) -> str:
    return hashlib.sha256(_json(value).encode()).hexdigest()


def believed(sent: bytes) -> Answer:
    """Its texts are safe to print, and those that become an option or a path are fit for that."""
    try:
        told = Answer.FromString(sent if len(sent) <= MOST_ANSWER_BYTES else b"")
    except DecodeError:
        raise Violation("a malformed answer") from None
    if not told.goal.status or told.goal.status not in Status.values():
        raise Violation("an answer that is too long, or has no status")
    answer = Answer(goal=_excerpt(told.goal), doubts=told.doubts[:MOST_DOUBTS])
    answer.DiscardUnknownFields()
    _clean(answer)
    goal = answer.goal
    goal.patch = told.goal.patch
    for finding in goal.findings:
        finding.check = finding.check if _NAME.fullmatch(finding.check) else "unknown"
        finding.path = finding.path if is_relative(finding.path) else ""
        if not finding.severity or finding.severity not in Severity.values():
            finding.severity = Severity.SEVERITY_NOTE
    for places in (goal.suspects, goal.evidence.untested):
        for place in places:
            place.path = place.path if is_relative(place.path) else ""
    if goal.HasField("fault"):
        goal.fault.code = goal.fault.code if _NAME.fullmatch(goal.fault.code) else "peer_failed"
    return answer


def plain(text: str, *, lines: bool = False) -> str:
    """Without the characters that drive a terminal, or hide or reorder text."""
    text = text[:LONGEST_TEXT] if lines else " ".join(text[:LONGEST_TEXT].splitlines())
    return "".join(c for c in text if c in "\n\t" or unicodedata.category(c) not in ("Cc", "Cf", "Zl", "Zp"))


def _excerpt(goal: Goal) -> Goal:
    excerpt = Goal(**{field.name: value for field, value in goal.ListFields() if field.name in _TOLD})
    for name in _UNTOLD if excerpt.HasField("evidence") else ():
        excerpt.evidence.ClearField(name)  # type: ignore[arg-type]
    # Their keys name the lender's model by its file.
    excerpt.usage.input_tokens.clear()
    excerpt.usage.output_tokens.clear()
    if not 0 <= excerpt.usage.seconds < 1e9:
        excerpt.usage.seconds = 0
    return excerpt


def _clean(message: Message) -> None:
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if field.is_repeated else [value]:
                _clean(inner)
        elif field.type == field.TYPE_STRING and field.is_repeated:
            value[:] = list(map(plain, value))
        elif field.type == field.TYPE_STRING:
            setattr(message, field.name, plain(value, lines=field.name == "message"))


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
