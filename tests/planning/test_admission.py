"""How a submitted patch or head becomes the change to judge."""

import pytest

from genesis_cluster.core.planning.admission import admit
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import Changes
from tests.instance import BUGGY, FIX, FIXED, shapes, write


@pytest.fixture
def specs(in_process, tmp_path):
    """Of a project before and after its fix."""
    repo = shapes(tmp_path / "repo")
    return in_process.spec(repo), in_process.spec(write(repo, {"shapes.py": FIXED}))


def admitted(in_process, spec):
    state = admit("goal1234", spec, in_process.records)
    changes = in_process.records.load(Changes, state.final.changes)
    assert [side[0].content.decode() for side in (changes.before, changes.after)] == [BUGGY, FIXED]
    assert state.final.proposer == "submitted"
    return state


def test_a_head_is_judged_as_a_change_to_the_workspace(in_process, specs):
    base, head = specs
    base.head, base.change = head.workspace.snapshot, "topic against main"
    assert admitted(in_process, base).goal.change == "topic against main"


@pytest.mark.parametrize("side", [0, 1])
def test_a_patch_may_come_with_either_of_its_sides(in_process, specs, side):
    specs[side].patch = FIX.encode()
    state = admitted(in_process, specs[side])
    assert state.spec.workspace.snapshot == specs[0].workspace.snapshot
    assert ("already in" in state.goal.change) == bool(side)


def test_a_head_that_cannot_be_judged_is_refused(in_process, specs, tmp_path):
    def refusal(**fields):
        with pytest.raises(InputError) as caught:
            admit("goal1234", type(base)(workspace=base.workspace, **fields), in_process.records)
        return caught.value.message

    base, head = specs
    (tmp_path / "repo/out").symlink_to("../elsewhere")
    assert "symlink" in refusal(head=in_process.spec(tmp_path / "repo").workspace.snapshot)
    assert "both a patch and a head" in refusal(head=head.workspace.snapshot, patch=FIX.encode())
    assert "same as the base" in refusal(head=base.workspace.snapshot)
    assert refusal(head="0" * 64) and refusal(head="nonsense")


@pytest.mark.parametrize(("given", "recorded"), [("ada", "ada"), ("", "owner")])
def test_a_goal_says_who_asked(in_process, specs, given, recorded):
    specs[0].patch, specs[0].asked_by = FIX.encode(), given
    assert admitted(in_process, specs[0]).goal.asked_by == recorded
