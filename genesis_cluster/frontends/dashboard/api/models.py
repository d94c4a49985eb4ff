"""The model picker."""

import os
from typing import Annotated

import psutil
from pydantic import BaseModel, StringConstraints, TypeAdapter

from genesis_cluster.core.models import catalogue
from genesis_cluster.core.models.spec import Embedded
from genesis_cluster.errors import EnvironmentFault
from genesis_cluster.frontends.dashboard.calls import Area, Document, changes
from genesis_cluster.frontends.dashboard.context import Context
from genesis_cluster.frontends.dashboard.saved_model import SavedModel

ALWAYS_OFFERED = ("embedded", "none")
HUB_RESULTS = 20
HUB_SECONDS = 10
# Of the catalogue's models: four-bit weights, and a third of the memory at most.
BYTES_PER_PARAMETER = 0.62
MEMORY_SHARE = 1 / 3


class Weights(BaseModel):
    total: int = 0
    """Parameters."""


class HubEntry(BaseModel):
    id: str
    downloads: int = 0
    gguf: Weights | None = None


class Models(Area):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._saved = SavedModel(self.client.home)

    def choices(self) -> Document:
        self.context.reread_settings()
        memory, saved = psutil.virtual_memory().total, self._saved.get()
        listed = catalogue.list_models(self.client.settings, os.environ)
        models = {each.spec: each for each in listed}
        for spec in (saved, *self._saved.replaced, *ALWAYS_OFFERED):
            models.setdefault(spec, catalogue.ModelListing(spec, 0, False, False, ""))
        return {
            "memory": memory,
            "recommended": str(Embedded(catalogue.recommend(memory))),
            # In an order that no choice changes.
            "models": sorted(models.values(), key=lambda each: (not each.size, -each.size, each.spec)),
            "saved": saved,
            "overridden": bool(os.environ.get("GENESIS_MODEL")),
        }

    @changes
    def use(self, spec: str) -> None:
        self._saved.set(spec)

    @changes
    def undo(self) -> None:
        self._saved.undo()

    @changes
    def pull(self, spec: str) -> None:
        catalogue.pull(spec, self.context.notify)

    @changes
    def search(self, text: Annotated[str, StringConstraints(min_length=1, max_length=200)]) -> list[Document]:
        """A POST, since the words leave this machine."""
        room = psutil.virtual_memory().total * MEMORY_SHARE
        found = []
        for entry in _ask_hub(text):
            size = round(entry.gguf.total * BYTES_PER_PARAMETER) if entry.gguf else 0
            fits = size <= room if size else None
            found.append(
                {"spec": f"embedded:{entry.id}", "downloads": entry.downloads, "size": size, "fits": fits}
            )
        return found


def _ask_hub(text: str) -> list[HubEntry]:
    import httpx2
    from huggingface_hub import constants, get_session

    query = {"search": text, "filter": "gguf", "sort": "downloads", "limit": str(HUB_RESULTS)}
    try:
        # Not the library's list_models, which takes no time limit.
        response = get_session().get(
            f"{constants.ENDPOINT}/api/models",
            params=query | {"expand": ["downloads", "gguf"]},
            timeout=HUB_SECONDS,
        )
        return TypeAdapter(list[HubEntry]).validate_json(response.raise_for_status().content)
    except (httpx2.HTTPError, OSError, ValueError) as error:
        raise EnvironmentFault(
            "hub_unreachable",
            f"the hub could not be searched ({type(error).__name__})\nCheck the network and HF_ENDPOINT.",
        ) from None
