import pytest

from tests.access.team import Team


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patches:
        team = Team(tmp_path_factory.mktemp("team"), patches)
        yield team
        team.close()
