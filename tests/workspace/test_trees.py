from concurrent.futures import ThreadPoolExecutor

import pytest

from genesis_cluster.core.workspace import trees
from genesis_cluster.core.workspace.edits import changes_from
from genesis_cluster.core.workspace.snapshot import digest, read_content, take_snapshot
from genesis_cluster.core.workspace.trees import Tree, Trees, check_snapshot, write_states
from genesis_cluster.errors import InputError
from genesis_cluster.internal.search_pb2 import Candidate, Edit
from genesis_cluster.v1.workspace_pb2 import File, FileMode, FileState, Snapshot


class Store:
    def __init__(self):
        self.blobs = {}
        self.reads = []

    def add(self, root):
        snapshot = take_snapshot(root)
        serialized = snapshot.SerializeToString()
        self.blobs |= {file.digest: read_content(root, file) for file in snapshot.files}
        self.blobs[digest(serialized)] = serialized
        return digest(serialized)

    def read(self, digests):
        self.reads.append(len(digests))
        return [self.blobs[name] for name in digests]


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def cache(tmp_path, store):
    return Trees(tmp_path / "trees", store)


def test_a_checkout_reproduces_the_snapshot(root, write, store, cache):
    (write(root, {"a/b.py": "b", "run": "r"}) / "run").chmod(0o755)
    (root / "link").symlink_to("a/b.py")
    with cache.checkout(store.add(root)) as tree:
        assert take_snapshot(tree.path) == tree.snapshot == take_snapshot(root)
        assert dict(tree.files) == {"a/b.py": b"b", "run": b"r"}
        assert tree.state("link") == FileState(
            path="link", content=b"a/b.py", mode=FileMode.FILE_MODE_SYMLINK
        )
        assert tree.state("a").absent


def test_concurrent_users_share_one_build_read_in_batches(root, write, store, cache, monkeypatch):
    monkeypatch.setattr(trees, "BATCH_BYTES", 2)
    snapshot_id = store.add(write(root, {"a": "1", "b": "2", "c": "3"}))

    def use(_):
        with cache.checkout(snapshot_id) as tree:
            return b"".join(tree.files.values())

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(use, range(8))) == {b"123"}
    assert store.reads == [1, 2, 1]


def test_only_unused_trees_are_evicted(root, write, store, cache, tmp_path):
    with cache.checkout(store.add(write(root, {"a": "held"}))) as held:
        for number in range(8):
            with cache.checkout(store.add(write(root, {"a": str(number)}))):
                pass
        assert held.files["a"] == b"held"
        assert len(list((tmp_path / "trees").iterdir())) == trees.UNUSED_TREES + 2


@pytest.mark.parametrize("emptied", ["files/a", "snapshot"])
def test_a_tree_that_a_power_cut_damaged_is_neither_used_nor_linked_to(
    root, write, store, cache, monkeypatch, emptied
):
    first = store.add(write(root, {"a": "1"}))
    with cache.checkout(first) as tree:
        (tree.path.parent / emptied).unlink()
        (tree.path.parent / emptied).touch()
    monkeypatch.setattr(trees, "boot_id", lambda: b"the next boot")
    for snapshot_id in (store.add(write(root, {"b": "2"})), first):
        with cache.checkout(snapshot_id) as tree:
            assert tree.files["a"] == b"1"


def test_a_sound_tree_outlasts_a_reboot(root, write, store, cache, monkeypatch):
    with cache.checkout(snapshot_id := store.add(write(root, {"a": "1"}))):
        store.reads.clear()
    monkeypatch.setattr(trees, "boot_id", lambda: b"the next boot")
    with cache.checkout(snapshot_id) as tree:
        assert tree.files["a"] == b"1" and not store.reads


def test_a_failed_build_leaves_no_partial_tree(root, write, store, cache):
    snapshot_id = store.add(write(root, {"a": "1"}))
    del store.blobs[digest(b"1")]
    with pytest.raises(KeyError), cache.checkout(snapshot_id):
        pass
    with cache.checkout(store.add(root)) as tree:
        assert tree.files["a"] == b"1"


@pytest.mark.parametrize("snapshot_id", ["../elsewhere", digest(b"\xff")])
def test_an_id_that_names_no_snapshot_is_bad_input(store, cache, snapshot_id):
    store.blobs[digest(b"\xff")] = b"\xff"
    with pytest.raises(InputError, match="not a snapshot's id"), cache.checkout(snapshot_id):
        pass


@pytest.mark.parametrize(
    "paths", [["/a"], ["a/../../b"], ["x/.GIT/config"], [""], ["a//b"], ["a\0"], ["a", "a"], ["a/b/c", "a"]]
)
def test_a_snapshot_that_could_leave_its_folder_is_refused(paths):
    with pytest.raises(InputError, match="the path"):
        check_snapshot(Snapshot(files=[File(path=path) for path in paths]))


def test_states_are_never_written_through_a_symlink(root, write, home):
    write(home, {"kept": "kept"})
    (root / "folder").symlink_to(home)
    (root / "file").symlink_to(home / "kept")
    write_states(root, [FileState(path="file", content=b"new"), FileState(path="folder/kept", absent=True)])
    with pytest.raises(InputError, match="beneath 'folder'"):
        write_states(root, [FileState(path="folder/kept", content=b"new")])
    assert ((home / "kept").read_text(), (root / "file").read_text()) == ("kept", "new")


def test_edits_change_only_their_bytes_and_keep_the_mode(root, write):
    (write(root, {"run": b"a\r\nb\xe9c", "same": "s"}) / "run").chmod(0o755)
    edits = [
        Edit(path="new/file", replacement=b"n"),
        Edit(path="run", end=1, replacement=b"AA"),
        Edit(path="run", start=5, end=6),
        Edit(path="same", end=1, replacement=b"s"),
    ]
    changes = changes_from(Candidate(edits=edits), Tree.of_folder(root))
    assert changes.before[0].absent
    assert list(changes.after) == [
        FileState(path="new/file", content=b"n"),
        FileState(path="run", content=b"AA\r\nb\xe9", mode=FileMode.FILE_MODE_EXECUTABLE),
    ]


@pytest.mark.parametrize(
    "edits",
    [[Edit(path="a", end=9)], [Edit(path="a", end=2)] * 2, [Edit(path="../a")], [Edit(path="a/b")]],
)
def test_impossible_edits_are_refused(root, write, edits):
    with pytest.raises(InputError):
        changes_from(Candidate(edits=edits), Tree.of_folder(write(root, {"a": "abc"})))
