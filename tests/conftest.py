import os

import pytest

from tests.instance import Instance


@pytest.fixture(autouse=True)
def no_user_settings(monkeypatch):
    for name in os.environ:
        if name.startswith(("GENESIS_", "OPENAI_", "ANTHROPIC_", "OLLAMA_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def genesis(tmp_path_factory):
    """One instance for every test that leaves its node as it found it. Its home's path is awkward."""
    instance = Instance(tmp_path_factory.mktemp("shared") / ("a long home é " + "x" * 150))
    yield instance
    instance.run("down")


@pytest.fixture
def own_genesis(tmp_path):
    instance = Instance(tmp_path / "home")
    yield instance
    instance.run("down")
