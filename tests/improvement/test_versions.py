"""Installing and withdrawing, with no node: a function stands in for its start."""

from contextlib import closing

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.base.integrity import ROOT
from genesis_cluster.base.storage.database import Database
from genesis_cluster.client.installing import InstallVersion
from genesis_cluster.errors import Conflict, EnvironmentFault
from genesis_cluster.faculties.improvement.versions import Versions
from genesis_cluster.faculties.trust.effectors.effector import Place, carry_out
from genesis_cluster.faculties.trust.gate import Gate
from genesis_cluster.node.health import FAILED_START, prepare, start_healthiest
from genesis_cluster.stored.version_pb2 import Version
from genesis_cluster.v1.trust_pb2 import ListActionsRequest, Phase, Realm
from tests.improvement.patches import FAMILIES, appending, signed

CHANGE = appending("# A remark.")


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def install(home, name, realm=Realm.REALM_SELF):
    phase, note, _ = carry_out(InstallVersion(goal=name), realm, Place(home, {}, None, None, None))
    return phase == Phase.PHASE_SUCCEEDED or note


def started_on(home, broken=()):
    def start(version):
        if (name := version and version.id) in broken:
            raise EnvironmentFault(FAILED_START, "it would not start\nSee the log.")
        return name

    return start_healthiest(home, start, lambda message: None)


def audit(home):
    with closing(Database(home.trust)) as database:
        return [action.summary for action in Gate(database).page(ListActionsRequest()).actions]


def test_only_a_version_that_was_checked_here_on_the_code_in_use_can_be_installed(home, tmp_path):
    for name in ("first", "rival"):
        signed(home, name, CHANGE, Version.FATE_CHECKED)
    signed(home, "old", CHANGE, Version.FATE_CHECKED, base="another release")
    signed(stranger := Home(tmp_path / "stranger"), "foreign", CHANGE, Version.FATE_CHECKED)
    (stranger.versions / "foreign.version").rename(home.versions / "foreign.version")
    (home.versions / "copy.version").write_bytes((home.versions / "first.version").read_bytes())

    for name in ("unchecked", "foreign", "copy", "", "../first"):
        assert "does not name one version" in install(home, name)
    assert "only the start" in install(home, "fir")
    assert "other code" in install(home, "old")
    assert "another realm" in install(home, "first", Realm.REALM_SANDBOX)
    assert started_on(home) is None

    assert install(home, "first") is True
    assert "other code" in install(home, "rival")
    assert started_on(home) == "first"


def test_a_rollback_goes_back_one_version_at_a_time_and_for_good(home):
    signed(home, "first", CHANGE)
    signed(home, "second", CHANGE, parent="first")
    place = Place(home, {}, None, None, None)
    with pytest.raises(Conflict):
        InstallVersion(goal="first").roll_back(place, {})
    InstallVersion(goal="second").roll_back(place, {})
    assert started_on(home) == "first"
    assert "withdrawn" in install(home, "second")


def test_the_launcher_rolls_back_what_does_not_start_unless_nothing_does(home):
    signed(home, "first", CHANGE)
    signed(home, "second", CHANGE, parent="first")
    with pytest.raises(EnvironmentFault):
        started_on(home, broken={"second", "first", None})
    assert Versions(home).current().id == "second"

    assert started_on(home, broken={"second"}) == "first"
    assert started_on(home) == "first"
    assert audit(home) == ["version second was rolled back: it would not start"]


def test_an_edited_version_and_one_for_an_earlier_release_are_set_aside(home):
    signed(home, "old", CHANGE, base="another release")
    signed(home, "edited", CHANGE)
    file = home.versions / "edited.version"
    file.write_bytes(file.read_bytes().replace(b"# A remark.", b"import os  "))
    assert started_on(home) is None
    upgraded, forged = audit(home)
    assert "version old was set aside" in upgraded
    assert "false signature" in forged


def test_proposers_that_load_but_no_longer_fix_anything_fail_the_smoke_check(home, tmp_path):
    idle = signed(home, "idle", appending("FAMILIES = FAMILIES[:1]", FAMILIES))
    with pytest.raises(EnvironmentFault, match=r"no fix for an easy bug from: search$"):
        prepare(idle, tmp_path, {})


def test_a_patch_from_the_first_layout_names_the_files_and_modules_of_today(tmp_path):
    old = "--- a/genesis_cluster/proposers/locate.py\n+from genesis_cluster.tokens import estimate_tokens\n"
    versions = Versions(Home(tmp_path))
    versions.save(
        Version(id="0123456789ab", patch=old, files=[{"path": "genesis_cluster/proposers/locate.py"}])
    )
    [version] = versions.all()
    assert (ROOT / version.files[0].path).is_file()
    assert version.patch == (
        "--- a/genesis_cluster/core/proposers/locate.py\n"
        "+from genesis_cluster.base.token_counts import estimate_tokens\n"
    )
