import pytest

from tests.office import Office


@pytest.fixture
def office(tmp_path):
    office = Office(tmp_path / "home")
    yield office
    office.planner.close()
    office.memory.close()
    office.records.close()
