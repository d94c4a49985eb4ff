"""The instance's schemas, each with the evidence for and against it."""

from collections.abc import Iterable, Sequence

from genesis_cluster.errors import InputError
from genesis_cluster.learning import lifecycle
from genesis_cluster.storage.database import Database, Transaction
from genesis_cluster.storage.shelf import Shelf
from genesis_cluster.v1 import dream_pb2 as pb
from genesis_cluster.v1.dream_pb2 import Precedent, Schema, Stage

PAGE = 500
# Older ones no longer count.
MOST_PRECEDENTS = 100


class Library:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._shelf = Shelf(database, "schemas", Schema)

    def all(self) -> list[Schema]:
        return sorted(
            self._shelf.values(), key=lambda s: (s.stage == Stage.STAGE_RETIRED, -s.confidence, s.id)
        )

    def in_use(self) -> list[Schema]:
        return [schema for schema in self.all() if schema.stage != Stage.STAGE_RETIRED]

    def page(self, request: pb.ListSchemasRequest) -> pb.ListSchemasResponse:
        wanted = [s for s in self.all() if request.project in ("", *(each.project for each in s.precedents))]
        if not (request.page_token[:9] or "0").isdecimal():
            raise InputError("bad_request", "the page token is not one of ours\nStart without one.")
        end = int(request.page_token[:9] or 0) + PAGE
        return pb.ListSchemasResponse(
            schemas=wanted[end - PAGE : end], next_page_token=str(end) if end < len(wanted) else ""
        )

    def find(self, prefix: str) -> Schema:
        return self._shelf.find(prefix, "schema", "genesis schemas list")

    def get(self, schema_id: str) -> Schema | None:
        return self._shelf.get(schema_id)

    def cite(self, cases: Iterable[tuple[Schema, Precedent]], replace: bool = True) -> list[str]:
        """A source counts once. Returns the ids of the schemas that are new."""
        added = []
        with self._database.write() as transaction:
            for found, precedent in cases:
                if not (schema := self._shelf.get(found.id, transaction)):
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
        for schema in filter(None, (self._shelf.get(each, transaction) for each in tried)):
            schema.tried += 1
            schema.passed += schema.id in passed
            self._put(schema, transaction)

    def retire(self, request: pb.RetireSchemaRequest) -> Schema:
        schema_id = self.find(request.id).id
        with self._database.write() as transaction:
            schema = self._shelf.get(schema_id, transaction)
            assert schema
            schema.retired_by_user = not request.restore
            self._put(schema, transaction)
        return schema

    def _put(self, schema: Schema, transaction: Transaction) -> None:
        accepted = sum(precedent.accepted for precedent in schema.precedents)
        evidence = accepted, len(schema.precedents) - accepted
        schema.confidence = lifecycle.confidence(*evidence)
        schema.stage = Stage.STAGE_RETIRED if schema.retired_by_user else lifecycle.stage(*evidence)
        self._shelf.put(schema.id, schema, transaction)
