"""Has a warm runner record values: the host's side of `probe/states.py`."""

from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from genesis_cluster.base.secrets.known_secrets import KnownSecrets
from genesis_cluster.core.sandbox.warm import Attempt, WarmRunner
from genesis_cluster.internal.values_pb2 import Recording, RecordRequest

# For each test, on top of what a trial allows it. Tracing is slow.
CPU_SECONDS = 3.0

Number = Annotated[int, Field(ge=0, lt=1 << 32)]


class _Notes(BaseModel):
    """Code under test can write these too, so each is validated."""

    test: str
    values: list[
        tuple[list[str], str, bool | None, Annotated[int, Field(ge=0, lt=1 << 63)] | None, list[str]]
    ]
    visits: list[tuple[list[Number], str, Number, Number, dict[str, Number]]]
    methods: dict[str, list[str]]


def record(warm: WarmRunner, request: RecordRequest, secrets: KnownSecrets) -> Recording:
    functions = [
        (each.path, each.name, [(s.first_line, s.last_line, list(s.terms)) for s in each.statements])
        for each in request.functions
    ]
    orders = {"functions": functions, "most_visits": request.most_visits, "described": request.described}
    warm.run(Attempt((), (), CPU_SECONDS, blind=True, recorded=orders), request.tests)
    recording = Recording()
    for line in warm.answers:
        try:
            notes = _Notes.model_validate_json(line)
        except ValidationError:
            continue
        _add(recording, notes, secrets)
    return recording


def _add(recording: Recording, notes: _Notes, secrets: KnownSecrets) -> None:
    positions: dict[int, int] = {}
    for position, (classes, text, truth, length, members) in enumerate(notes.values):
        # A value that shows a secret is left out, so that no patch can be built from it.
        if not secrets or not any(map(secrets.shows_in, (text, *members))):
            positions[position] = len(recording.values)
            recording.values.add(classes=classes, text=text, truth=truth, length=length, members=members)
    for test_lines, path, line, next_line, values in notes.visits:
        recording.visits.add(
            test=notes.test,
            test_lines=test_lines,
            path=path,
            line=line,
            next_line=next_line,
            values={term: positions[at] for term, at in values.items() if at in positions},
        )
    for name, methods in notes.methods.items():
        recording.methods[name].names[:] = methods
