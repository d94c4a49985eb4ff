"""Every variant that was ever tried, and the genome in use."""

from genesis_cluster.base.storage.database import Database
from genesis_cluster.base.storage.table import Table
from genesis_cluster.errors import InputError
from genesis_cluster.v1.evolution_pb2 import Genome, Variant
from genesis_cluster.v1.experiment_pb2 import ListVariantsResponse


class Lineage:
    """The genome in use follows from the variants' fates, so a promotion or a rollback is one write."""

    def __init__(self, database: Database) -> None:
        self._table = Table(database, "variants", Variant)

    def variants(self) -> list[Variant]:
        """Newest first."""
        return sorted(self._table.values(), key=lambda variant: -variant.created.ToNanoseconds())

    def listing(self) -> ListVariantsResponse:
        return ListVariantsResponse(variants=self.variants(), current=self.current())

    def current(self) -> Genome:
        return next((each.genome for each in self.variants() if each.fate == Variant.FATE_PROMOTED), Genome())

    def get(self, variant_id: str) -> Variant | None:
        return self._table.get(variant_id)

    def find(self, prefix: str) -> Variant:
        return self._table.find(prefix, "variant", "genesis evolve list")

    def put(self, variant: Variant) -> None:
        self._table.put(variant.id, variant)

    def roll_back(self, prefix: str) -> Variant:
        variant = self.find(prefix)
        if variant.fate != Variant.FATE_ROLLED_BACK:
            if variant.fate != Variant.FATE_PROMOTED or variant.genome != self.current():
                raise InputError(
                    "not_current",
                    f"variant {variant.id} is not the one in use\n`genesis evolve list` shows which is.",
                )
            variant.fate = Variant.FATE_ROLLED_BACK
            self.put(variant)
        return variant
