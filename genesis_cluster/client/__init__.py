"""The Python client. See docs/clients.md."""

from genesis_cluster.client.client import Client

__all__ = ["Client"]
