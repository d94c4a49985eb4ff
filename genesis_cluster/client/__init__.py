"""The Python client. See docs/clients.md."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genesis_cluster.client.client import Client
else:

    def __getattr__(name: str) -> type:
        # Loaded when first named, since `quick_call` runs before each of an editor's prompts.
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from genesis_cluster.client.client import Client

        return Client


__all__ = ["Client"]
