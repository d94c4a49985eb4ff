import random

import pytest

from genesis_cluster.core.workspace.patch import MAX_PATCH_BYTES, parse_patch, render_patch
from genesis_cluster.core.workspace.states import read_state, write_states
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError
from genesis_cluster.v1.workspace_pb2 import Changes, FileMode, FileState

HUNK = b"@@ -1,3 +1,3 @@\n one\n-two\n+2\n three\n"
PATCH = b"--- a/src/x.py\n+++ b/src/x.py\n" + HUNK


@pytest.fixture
def tree(root, write):
    write(root, {"src/x.py": "one\ntwo\nthree\n", "x.py": "one\ntwo\nthree\n"})
    (root / "out").symlink_to("..")
    return Tree.of_folder(root)


def effect(patch, tree):
    return {state.path: None if state.absent else state.content for state in parse_patch(patch, tree).after}


def creation(path, content=b"x", mode=FileMode.FILE_MODE_REGULAR):
    after = FileState(path=path, content=content, mode=mode)
    return render_patch(Changes(before=[FileState(path=path, absent=True)], after=[after])).encode()


def edit(before, after):
    return Changes(before=[FileState(path="x", content=before)], after=[FileState(path="x", content=after)])


@pytest.mark.parametrize(
    "patch",
    [
        PATCH,
        PATCH.rstrip(),
        b"\xef\xbb\xbf" + PATCH.replace(b"\n", b"\r\n"),
        b"Here is the fix:\n```diff\n" + PATCH + b"```\n",
        b"--- src/x.py\n+++ src/x.py\n" + HUNK,
        b"--- src/x.py.orig\t2024-01-01 10:00:00 +0000\n+++ src/x.py\t2024-01-02 10:00:00 +0000\n" + HUNK,
        b"--- old/src/x.py\n+++ new/src/x.py\n" + HUNK,
        b"--- ./src/x.py\n+++ ./src/x.py\n" + HUNK,
        b"diff --git src/x.py src/x.py\n--- src/x.py\n+++ src/x.py\n" + HUNK,
        b"diff --git i/src/x.py w/src/x.py\n--- i/src/x.py\n+++ w/src/x.py\n" + HUNK,
        b"--- /tmp/x.py\n+++ src/x.py\n" + HUNK,
        b"--- /tmp/old/src/x.py 2024-01-01 10:00:00\n+++ /tmp/new/src/x.py 2024-01-02 10:00:00\n" + HUNK,
        b"Only in a: __pycache__\n" + PATCH,
        b"--- a/src/x.py\n+++ b/src/x.py\n@@ -2 +2 @@\n-two\n+2\n",
    ],
)
def test_every_common_form_of_a_diff_reads_alike(patch, tree):
    assert effect(patch, tree) == {"src/x.py": b"one\n2\nthree\n"}


@pytest.mark.parametrize("name", [b"src/new.py", b"b/src/new.py"])
def test_a_new_file_lands_in_the_same_place_with_or_without_a_prefix(name, tree):
    assert effect(b"--- /dev/null\n+++ %s\n@@ -0,0 +1 @@\n+x\n" % name, tree) == {"src/new.py": b"x\n"}


@pytest.mark.parametrize("patch", [PATCH, PATCH.replace(b"\n", b"\r\n")])
def test_a_crlf_source_keeps_its_line_endings(patch, root, write):
    tree = Tree.of_folder(write(root, {"src/x.py": "one\r\ntwo\r\nthree\r\n"}))
    assert effect(patch, tree) == {"src/x.py": b"one\r\n2\r\nthree\r\n"}


def test_a_mailed_commit_with_a_rename_a_mode_and_a_binary_is_read(root, write, git, commit):
    commit(write(root, {"old name": "moved\n" * 9, "run": "r\n", "gone": "g\n", "é.bin": b"\0\1"}))
    (root / "old name").rename(root / "new name")
    (root / "gone").unlink()
    (root / "run").chmod(0o755)
    commit(write(root, {"é.bin": b"\0\2"}))
    mail, wanted = git(root, "format-patch", "-1", "--stdout"), Tree.of_folder(root).snapshot
    git(root, "checkout", "-q", "HEAD~")
    write_states(root, parse_patch(mail, Tree.of_folder(root)).after)
    assert Tree.of_folder(root).snapshot == wanted


@pytest.mark.parametrize(
    ("patch", "code"),
    [
        (b" \n", "empty_patch"),
        (PATCH.replace(b"+2", b"+two"), "empty_patch"),
        (b"not a diff\n", "bad_patch"),
        (PATCH[:-12], "bad_patch"),
        (PATCH.replace(b"-two", b"-zwei"), "patch_does_not_apply"),
        (PATCH.replace(b"x.py", b"y.py"), "patch_does_not_apply"),
        (creation("x.py"), "patch_does_not_apply"),
        (creation("../x"), "unsafe_path"),
        (b"--- /dev/null\n+++ /absolute/x\n@@ -0,0 +1 @@\n+x\n", "unsafe_path"),
        (creation(".git/hooks/pre-commit"), "unsafe_path"),
        (creation("out/x"), "unsafe_path"),
        (creation("src"), "unsafe_path"),
        *(
            (creation("src/link", target, FileMode.FILE_MODE_SYMLINK), "unsafe_path")
            for target in (b"/absolute", b"../..", b"../.git/config", b"../out/x", b"other/../x")
        ),
    ],
)
def test_a_bad_patch_is_refused_with_a_cause_and_a_next_step(patch, code, tree):
    with pytest.raises(InputError, match=r"^the .*\w.*\n[A-Z]") as refusal:
        parse_patch(patch, tree)
    assert refusal.value.code == code


def test_an_oversized_patch_is_refused(tree):
    with pytest.raises(InputError, match="larger than 16 MB"):
        parse_patch(PATCH + bytes(MAX_PATCH_BYTES), tree)


def test_a_symlink_within_the_repository_is_accepted(tree):
    assert effect(creation("src/link", b"../x.py", FileMode.FILE_MODE_SYMLINK), tree) == {
        "src/link": b"../x.py"
    }


def test_git_settings_and_a_repository_around_the_temporary_folder_play_no_part(
    tree, home, write, git, monkeypatch
):
    git(write(home, {".gitconfig": "[core]\nautocrlf = true\n", "tmp/keep": ""}), "init", "-q")
    monkeypatch.setattr("tempfile.tempdir", str(home / "tmp"))
    assert effect(b"diff --git a/src/x.py b/src/x.py\n" + PATCH, tree) == {"src/x.py": b"one\n2\nthree\n"}


def test_a_rendered_edit_applies_in_a_subfolder_of_a_repository(root, write, git):
    git(root, "init", "-q")
    git(write(root / "sub", {"x": "a\n"}), "apply", stdin=render_patch(edit(b"a\n", b"b\n")).encode())
    assert (root / "sub/x").read_text() == "b\n"


def test_a_legacy_encoding_gets_a_text_hunk_unless_its_bytes_touch_the_change():
    assert "-b\n+c\n" in render_patch(edit(b"\xe9\na\nb\n", b"\xe9\na\nc\n"))
    assert "GIT binary patch" in render_patch(edit(b"\xe9\nb\n", b"\xe9\nc\n"))


def test_a_long_file_with_many_changes_gets_a_hunk_for_each():
    # Comparing these in quadratic time would take many minutes.
    before, after = (
        b"".join(b"a%d%s\n" % (n, mark * (n % 10 == 5)) for n in range(200_000)) for mark in (b"", b"!")
    )
    assert render_patch(edit(before, after)).count(" @@\n") == 20_000


NAMES = [
    "a.py",
    "with space.py",
    "dossier é/ü.py",
    'q"uo\\te',
    "tab\there",
    "trailing ",
    "b/a/x",
    "new\nline",
]
LINES = [b"a\n", b"a\n", b"b\n", b"\n", b"c\r\n", b"\xef\xbb\xbfd\n", b"\x0c\n", b"e\rf\n", b"\tg \n", b"end"]
LINES += [b"-- a/x\n", b"++ b/x\n", b"@@ -1 +1 @@\n", b"\\ h\n", "i\u2028é\n".encode(), b"\xe9\n", b"\0"]


def random_pair(rng, path):
    lines = rng.choices(LINES[: rng.choice([10, 15, 17])], k=rng.choice([0, 1, 4, 30]))
    for _ in range(2):
        kind = rng.randrange(14)
        if kind == 0:
            yield FileState(path=path, absent=True)
        elif kind == 1:
            yield FileState(path=path, content=rng.choice([b"p", b"q r"]), mode=FileMode.FILE_MODE_SYMLINK)
        else:
            mode = FileMode.FILE_MODE_EXECUTABLE if kind == 2 else FileMode.FILE_MODE_REGULAR
            yield FileState(path=path, content=b"".join(lines), mode=mode)
        at = rng.randint(0, len(lines))
        lines[at : at + rng.randrange(3)] = rng.choices(LINES[:15], k=rng.randrange(3))


@pytest.mark.parametrize("seed", range(60))
def test_rendered_changes_survive_git_apply_and_parsing(seed, root, git):
    rng = random.Random(seed)
    pairs = []
    while not pairs:
        drawn = [tuple(random_pair(rng, path)) for path in sorted(rng.sample(NAMES, rng.randint(1, 3)))]
        pairs = [(before, after) for before, after in drawn if before != after]
    changes = Changes(before=[pair[0] for pair in pairs], after=[pair[1] for pair in pairs])
    write_states(root, changes.before)
    patch = render_patch(changes).encode()

    assert parse_patch(patch, Tree.of_folder(root)) == changes
    git(root, "apply", stdin=patch)
    assert [read_state(root, state.path) for state in changes.after] == list(changes.after)
    undone = parse_patch(patch, Tree.of_folder(root), reverse=True)
    assert [(s.absent, s.content) for s in undone.after] == [(s.absent, s.content) for s in changes.before]


def test_an_applied_patch_is_undone(root, write):
    tree = Tree.of_folder(write(root, {"src/x.py": "one\n2\nthree\n"}))
    changes = parse_patch(PATCH, tree, reverse=True)
    assert list(changes.before) == [tree.state("src/x.py")]
    assert [state.content for state in changes.after] == [b"one\ntwo\nthree\n"]
