from contextlib import closing

import pytest

from genesis_cluster.core.evaluation.hidden import HiddenTests, judge
from genesis_cluster.errors import InputError
from genesis_cluster.internal.evaluation_pb2 import HiddenResult
from genesis_cluster.v1.workspace_pb2 import FileState

FILES = [FileState(path="test_hidden.py", content=b"secret")]
PATCH = [FileState(path="m.py", content=b"one")]
OTHER = [FileState(path="m.py", content=b"two")]


@pytest.fixture
def hidden(tmp_path):
    with closing(HiddenTests(tmp_path / "store")) as store:
        yield store


def passing(files):
    return HiddenResult(passed=len(files))


def test_a_result_outlives_a_restart_and_is_not_run_again(tmp_path):
    with closing(HiddenTests(tmp_path)) as store:
        handle = store.hold(FILES)
        judge(store, handle, PATCH, passing)
    with closing(HiddenTests(tmp_path)) as store:
        assert judge(store, handle, PATCH, lambda files: HiddenResult(failed=1)) == HiddenResult(passed=1)


def test_an_interrupted_run_keeps_the_handle_for_its_own_patch(hidden):
    handle = hidden.hold(FILES)
    with pytest.raises(ZeroDivisionError):
        judge(hidden, handle, PATCH, lambda files: 1 / 0)
    with pytest.raises(InputError, match="another patch"):
        judge(hidden, handle, OTHER, passing)
    assert judge(hidden, handle, PATCH, passing).passed == 1


@pytest.mark.parametrize("paths", [[], ["../x.py"], ["/x.py"], ["a.py", "a.py"], ["a", "a/b.py"]])
def test_files_that_cannot_be_laid_over_a_repository_are_refused(hidden, paths):
    with pytest.raises(InputError):
        hidden.hold([FileState(path=path) for path in paths])


def test_released_and_expired_handles_are_unknown(hidden):
    released, expired, kept = (hidden.hold(FILES) for _ in range(3))
    hidden.release(released)
    hidden.release_older_than(3600, keep=[])
    hidden.release_older_than(0, keep=[kept])
    for handle in (released, expired, "", "x" * 9999):
        with pytest.raises(InputError, match="no hidden tests"):
            judge(hidden, handle, PATCH, passing)
    assert judge(hidden, kept, PATCH, passing).passed == 1
