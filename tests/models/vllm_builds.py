"""Environments that look like vLLM's."""

from tests.instance import write


def environment(root, version, script="exit 1"):
    metadata = f"lib/python3.12/site-packages/vllm-{version}.dist-info/METADATA"
    write(root, {"bin/vllm": f"#!/bin/sh\n{script}\n", metadata: f"Name: vllm\nVersion: {version}\n"})
    (root / "bin/vllm").chmod(0o755)
    return str(root)
