"""A name for the work that one call does, by which it is ended if the client hangs up."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

from grpc import ServicerContext

from genesis_cluster.errors import GenesisError


def lease_id_for(context: ServicerContext, release: Callable[[str], None]) -> str:
    """It is released when the call ends, in whatever way."""
    lease_id = uuid.uuid4().hex

    def end() -> None:
        with suppress(GenesisError):
            release(lease_id)

    # gRPC runs callbacks on the thread that serves all calls, which must not wait for an actor.
    if not context.add_callback(Thread(target=end, daemon=True).start):
        end()
    return lease_id
