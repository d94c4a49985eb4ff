import pytest

from tests.mind.world import World


@pytest.fixture
def world(in_process, tmp_path):
    world = World(in_process, tmp_path)
    yield world
    world.close()
