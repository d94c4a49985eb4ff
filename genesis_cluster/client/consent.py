"""The accesses that the user has let each repository's settings have."""

import json
from collections.abc import Sequence
from pathlib import Path

from genesis_cluster.base.home import Home
from genesis_cluster.core.workspace.snapshot import digest


class Consents:
    def __init__(self, home: Home, root: Path) -> None:
        self._home = home
        self._root = root
        self._file = home.consents / f"{digest(bytes(root))}.json"

    def granted(self) -> list[str]:
        try:
            return list(json.loads(self._file.read_bytes())["granted"])
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            # A damaged record grants nothing, and the user is asked again.
            return []

    def grant(self, accesses: Sequence[str]) -> None:
        record = {"repo": str(self._root), "granted": list(dict.fromkeys([*self.granted(), *accesses]))}
        self._home.create()
        self._file.parent.mkdir(mode=0o700, exist_ok=True)
        self._home.write_private(self._file, json.dumps(record, indent=2))

    def revoke(self) -> None:
        self._file.unlink(missing_ok=True)
