import pytest

from tests.memories import Mind, need_embedder


@pytest.fixture
def mind(tmp_path):
    need_embedder()
    mind = Mind(tmp_path / "memory")
    yield mind
    mind.store.close()
