"""Gives every wheel the manifest of its locked files. An editable install gets it in the checkout."""

import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ManifestHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        integrity = runpy.run_path(str(root / "genesis_cluster/base/integrity.py"))
        integrity["require_locked_paths"](root)
        self._folder = tempfile.TemporaryDirectory()
        if version == "editable":
            integrity["lock"](root)
            return
        # Not every file in the checkout is packed: git's ignored ones stay behind.
        packed = {file.distribution_path for file in self.build_config.builder.recurse_included_files()}
        digests = {path: digest for path, digest in integrity["fingerprints"](root).items() if path in packed}
        manifest = Path(self._folder.name, "manifest")
        manifest.write_text(integrity["manifest_of"](digests), "utf-8")
        build_data["force_include"][str(manifest)] = integrity["MANIFEST"]

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._folder.cleanup()
