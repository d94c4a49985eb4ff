"""The instance's schemas, each with the evidence for and against it."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence

from genesis_cluster.base import stages
from genesis_cluster.base.storage.database import Database, Transaction
from genesis_cluster.base.storage.table import Table
from genesis_cluster.errors import InputError
from genesis_cluster.v1 import dream_pb2 as pb
from genesis_cluster.v1.dream_pb2 import Precedent, Schema, Stage
from genesis_cluster.v1.peer_pb2 import TrackRecord

PAGE = 500
# Older ones no longer count.
MOST_PRECEDENTS = 100


class Library:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._table = Table(database, "schemas", Schema)
        self._withdrawn = Table(database, "withdrawn", Schema)
        """The records of schemas that peers took back. Offering one again does not clear its name."""
        self._revision = uuid.uuid4().hex

    def all(self) -> list[Schema]:
        return sorted(
            self._table.values(), key=lambda s: (s.stage == Stage.STAGE_RETIRED, -s.confidence, s.id)
        )

    def in_use(self) -> list[Schema]:
        """Where peers sent the same rules, the instance's own schema decides; or else the most trusted."""
        schemas = self.all()
        deciding: dict[frozenset[tuple[str, str]], str] = {}
        for schema in sorted(schemas, key=lambda s: (bool(s.origin), not s.retired_by_user)):
            deciding.setdefault(frozenset((rule.before, rule.after) for rule in schema.rules), schema.id)
        ids = set(deciding.values())
        return [schema for schema in schemas if schema.id in ids and schema.stage != Stage.STAGE_RETIRED]

    def revision(self) -> str:
        """It changes whenever a schema does."""
        # An empty write waits for any that is under way.
        with self._database.write():
            return self._revision

    def receive(self, schemas: Sequence[Schema], withdrawn: Sequence[str]) -> None:
        """A peer's changes. They never touch what this instance has seen of a schema."""
        with self._database.write() as transaction:
            for schema in filter(None, (self._table.get(each, transaction) for each in withdrawn)):
                self._table.delete(schema.id, transaction)
                if schema.tried or schema.precedents or schema.retired_by_user:
                    self._withdrawn.put(schema.id, _record_of(schema), transaction)
            for schema in schemas:
                if earlier := self._table.get(schema.id, transaction) or self._withdrawn.get(
                    schema.id, transaction
                ):
                    schema.MergeFrom(_record_of(earlier))
                self._withdrawn.delete(schema.id, transaction)
                self._put(schema, transaction)

    def track_records(self) -> dict[str, TrackRecord]:
        """By peer."""
        records = defaultdict[str, TrackRecord](TrackRecord)
        for schema in (*self._table.values(), *self._withdrawn.values()):
            record = records[schema.origin]
            record.tried += schema.tried
            record.passed += schema.passed
            record.kept += sum(each.accepted for each in schema.precedents)
            record.undone += sum(not each.accepted for each in schema.precedents)
        return records

    def page(self, request: pb.ListSchemasRequest) -> pb.ListSchemasResponse:
        wanted = [
            s
            for s in self.all()
            if request.project in ("", s.project, *(each.project for each in s.precedents))
        ]
        if not (request.page_token[:9] or "0").isdecimal():
            raise InputError("bad_request", "the page token is not one of ours\nStart without one.")
        end = int(request.page_token[:9] or 0) + PAGE
        return pb.ListSchemasResponse(
            schemas=wanted[end - PAGE : end], next_page_token=str(end) if end < len(wanted) else ""
        )

    def find(self, prefix: str) -> Schema:
        return self._table.find(prefix, "schema", "genesis schemas list")

    def get(self, schema_id: str) -> Schema | None:
        return self._table.get(schema_id)

    def cite(self, cases: Iterable[tuple[Schema, Precedent]], replace: bool = True) -> list[str]:
        """A source counts once. Returns the ids of the schemas that are new."""
        added = []
        with self._database.write() as transaction:
            for found, precedent in cases:
                if not (schema := self._table.get(found.id, transaction)):
                    schema = found
                    schema.project = precedent.project
                    added.append(schema.id)
                earlier = next((each for each in schema.precedents if each.source == precedent.source), None)
                if replace or not earlier:
                    (earlier or schema.precedents.add()).CopyFrom(precedent)
                del schema.precedents[:-MOST_PRECEDENTS]
                self._put(schema, transaction)
        return added

    def count_trials(self, tried: Sequence[str], passed: Sequence[str], transaction: Transaction) -> None:
        for schema in filter(None, (self._table.get(each, transaction) for each in tried)):
            schema.tried += 1
            schema.passed += schema.id in passed
            self._put(schema, transaction)

    def retire(self, request: pb.RetireSchemaRequest) -> Schema:
        schema_id = self.find(request.id).id
        with self._database.write() as transaction:
            schema = self._table.get(schema_id, transaction)
            assert schema
            schema.retired_by_user = not request.restore
            self._put(schema, transaction)
        return schema

    def _put(self, schema: Schema, transaction: Transaction) -> None:
        accepted = sum(precedent.accepted for precedent in schema.precedents)
        evidence = accepted, len(schema.precedents) - accepted
        schema.confidence = stages.confidence(*evidence)
        schema.stage = Stage.STAGE_RETIRED if schema.retired_by_user else stages.stage(*evidence)
        self._table.put(schema.id, schema, transaction)
        self._revision = uuid.uuid4().hex


def _record_of(schema: Schema) -> Schema:
    kept = ("id", "origin", "precedents", "tried", "passed", "retired_by_user")
    return Schema(**{name: getattr(schema, name) for name in kept})
