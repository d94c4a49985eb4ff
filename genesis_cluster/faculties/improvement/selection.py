"""A pytest plugin that leaves out the tests that cannot run in a sandbox, since sandboxes do not nest."""

import pytest

NEED_A_SANDBOX = {"sandboxed", "in_process", "genesis", "own_genesis", "stand_in"}
"""Fixtures. The last four belong to the top conftest.py, which is not loaded."""


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if NEED_A_SANDBOX.isdisjoint(getattr(item, "fixturenames", ()))]
