"""Python imports this at start-up. Tests may launch any Python, so the syntax suits them all."""

import sys

if sys.version_info[:2] >= (3, 8):  # noqa: UP036
    __import__("genesis_probe.startup").startup.install()
