"""One goal's claim on the evaluator and the workers."""

import uuid
from threading import Event

from genesis_cluster.core.planning.services import Services


class Lease:
    """Work runs under `id` and watches `cancel`. Both change when it is renewed, so read them at each use."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self.renew()

    def renew(self) -> None:
        self.id = uuid.uuid4().hex
        self.cancel = Event()

    def release(self) -> None:
        """Interrupt what runs under it, and drop its sandboxes. Safe from any thread."""
        released = self.id
        self.cancel.set()
        self._services.release(released)
