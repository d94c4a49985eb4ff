"""Patches as real git writes them, under its many options."""

import base64
import quopri
import random
import subprocess

import pytest

from genesis_cluster.core.workspace.patch import parse_patch
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.errors import InputError

TEXT = "".join(f"line {number}\n" for number in range(12))


def files(tree, changes=()):
    states = {path: tree.state(path) for path in tree.modes} | {state.path: state for state in changes}
    return {path: (state.content, state.mode) for path, state in states.items() if not state.absent}


@pytest.fixture
def reads(root, tmp_path, git):
    """Checks a patch in both directions, between a commit and the working tree."""

    def reads(*patches, base="HEAD~"):
        git(root, "worktree", "add", "-q", "--detach", tmp_path / "base", base)
        old, new = Tree.of_folder(tmp_path / "base"), Tree.of_folder(root)
        for patch in patches:
            assert files(old, parse_patch(patch, old).after) == files(new)
            assert files(new, parse_patch(patch, new, reverse=True).after) == files(old)

    return reads


def refusal(patch, root):
    with pytest.raises(InputError, match=r"\n[A-Z]") as refused:
        parse_patch(patch, Tree.of_folder(root))
    return str(refused.value)


def change_at_random(rng, root):
    names = ["a", "b c", "d/é", "d/f g", "z"]
    present = [root / name for name in names if (root / name).exists()]
    absent = [root / name for name in names if not (root / name).exists()]
    (root / "d").mkdir(exist_ok=True)
    one, other = rng.sample(present, 2) if len(present) > 2 else (None, None)
    action = rng.choice(
        ["edit", "edit", "delete", "mode", "swap", *["create", "rename", "copy"] * bool(absent)]
    )
    if not one or action == "create":
        rng.choice(absent).write_text("".join(f"{rng.random()}\n" for _ in range(30)))
    elif action == "edit":
        lines = one.read_text().splitlines(keepends=True)
        lines[rng.randrange(len(lines))] = f"-- {rng.random()}\n"
        one.write_text("".join(lines))
    elif action == "delete":
        one.unlink()
    elif action == "mode":
        one.chmod(one.stat().st_mode ^ 0o111)
    elif action == "rename":
        one.rename(rng.choice(absent))
    elif action == "copy":
        rng.choice(absent).write_bytes(one.read_bytes())
    else:
        one.rename(root / "spare")
        other.rename(one)
        (root / "spare").rename(other)


@pytest.mark.parametrize("seed", range(9))
def test_a_series_gives_the_tree_that_git_am_gives(seed, root, write, git, commit, reads):
    rng = random.Random(seed)
    commit(write(root, {"count": "0"}))
    for number in range(1, 6):
        for _ in range(4 if number == 1 else rng.randint(1, 3)):
            change_at_random(rng, root)
        commit(write(root, {"count": str(number)}))
    options = [["-M"], ["--no-renames"], ["-C", "-C"]][seed % 3]
    mails = git(root, "format-patch", "--stdout", *options, "HEAD~4")
    log = git(root, "log", "-p", "--reverse", *options, "HEAD~4..")
    joined = git(root, "log", "-p", "--reverse", "--format=", "HEAD~4..")
    git(root, "reset", "-q", "--hard", "HEAD~4")
    git(root, "am", stdin=mails)
    reads(mails, log, joined, base="HEAD~4")


def test_names_swapped_at_once_differ_from_names_passed_on(root, write):
    def renames(*pairs):
        section = "diff --git a/{0} b/{1}\nsimilarity index 100%\nrename from {0}\nrename to {1}\n"
        changes = parse_patch("".join(section.format(*pair) for pair in pairs).encode(), tree)
        return {path: content for path, (content, _) in files(tree, changes.after).items()}

    tree = Tree.of_folder(write(root, {"a": "A", "b": "B"}))
    assert renames("ab", "ba") == renames("ac", "ba", "cb") == {"a": b"B", "b": b"A"}
    assert renames("ac", "cd") == {"d": b"A", "b": b"B"}


@pytest.mark.parametrize(
    "options",
    [
        "-c diff.noprefix=true diff",
        "-c diff.mnemonicPrefix=true diff",
        "diff --src-prefix=my/old/ --dst-prefix=new/",
        "diff --src-prefix=old: --dst-prefix=new:",
        "-c core.quotePath=false diff --no-prefix --no-renames",
        "diff --color",
        "diff --color --stat -p --color-moved --ws-error-highlight=all",
        "diff --color -U0",
    ],
)
def test_prefixes_and_colours_change_nothing(options, root, write, git, commit, reads):
    codes = "\x1b[31mred\x1b[m\n\x1b[mreset\x1b[0m\n\x1b[32m+\x1b[m \n \t \x1b[41m x\r\n\n  \n\tend\x1b[m"
    old = {"my app/a b.py": TEXT, "my app/run me": "r", "b/old é": TEXT * 2, "gone": "g\n", "a/x.bin": b"\0"}
    commit(write(root, old | {"edited": codes, "kept": f"{codes}\n1\n{codes}\n"}))
    (root / "my app/run me").chmod(0o755)
    (root / "b/old é").rename(root / "b/new é")
    (root / "gone").unlink()
    new = {"my app/a b.py": TEXT + "x\n", "b/a new": codes, "new dir/em pty": "", "a/x.bin": b"\0\1"}
    commit(write(root, new | {"edited": "-- a\n++ b\n", "kept": f"{codes}\n2\n{codes}\n"}))
    reads(git(root, *options.split(), "--binary", "HEAD~"))


@pytest.mark.parametrize("command", ["diff -ruN --color=always", "git diff --no-index"])
def test_two_folders_compared(command, tmp_path, write):
    old = Tree.of_folder(write(tmp_path / "old", {"s/x y": "\x1b[0m\n1\n", "s/gone": "g\n"}))
    new = Tree.of_folder(write(tmp_path / "new", {"s/x y": "\x1b[0m\n2\x1b[0m\n", "s/made": "m\n"}))
    patch = subprocess.run([*command.split(), "old", "new"], cwd=tmp_path, capture_output=True).stdout
    assert files(old, parse_patch(patch, old).after) == files(new)


@pytest.fixture
def edited(root, write, commit):
    commit(write(root, {"x": TEXT, "bin": b"\0"}))
    commit(write(root, {"x": TEXT.replace("line 5", "é=41 " * 30 + "\n- ")}))


@pytest.mark.usefixtures("edited")
def test_mails_are_read_in_any_transfer_encoding(root, git, reads):
    git(
        root,
        "commit",
        "--amend",
        "-qm",
        "Fix\n\n@@ -1 +1 @@\nOnly in a: b\n\n  diff --git a/x b/x\n---\nmore",
    )
    head, body = git(root, "format-patch", "--stdout", "-1").split(b"\n\n", 1)
    encoded = [
        b"%b\nContent-Transfer-Encoding: %b\n\n%b" % (head.partition(b"\nMIME")[0], name, encode(body))
        for name, encode in {b"base64": base64.encodebytes, b"quoted-printable": quopri.encodestring}.items()
    ]
    options = ["--attach", "--inline", "--no-stat", "--cover-letter --interdiff=HEAD~ -v2", "--base=HEAD~"]
    written = [git(root, "format-patch", "--stdout", "-1", *option.split()) for option in options]
    reads(*encoded, *written, encoded[0].partition(b"\n")[2].replace(b"\n", b"\r\n"))
    assert "MIME" in refusal(encoded[0] + b"?!\n", root)
    assert "flowed" in refusal(b"Subject: x\nContent-Type: text/plain; format=flowed\n\n" + body, root)


@pytest.mark.usefixtures("edited")
def test_a_diff_quoted_in_a_message_is_never_applied(root, git, reads):
    git(root, "commit", "--amend", "-qm", "Fix\n\n--- /dev/null\n+++ b/quoted\n@@ -0,0 +1 @@\n+x\n")
    assert "quotes a diff" in refusal(git(root, "format-patch", "--stdout", "-1"), root)
    reads(git(root, "show"))


@pytest.mark.usefixtures("edited")
@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("diff HEAD~", "binary files 'a/bin and b/bin' differ"),
        ("diff --word-diff HEAD~ x", "words"),
        ("diff --word-diff=porcelain HEAD~ x", "words"),
        ("diff --color-words HEAD~ x", "words"),
        ("diff --stat HEAD~", "no unified diff"),
        ("log -p x", "newest first"),
    ],
)
def test_output_that_does_not_hold_the_change_is_named(command, cause, root, write, git):
    assert cause in refusal(git(write(root, {"bin": b"\0\1"}), *command.split()), root)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"diff --cc x\nindex 1,2..3\n--- a/x\n+++ b/x\n@@@ -1 -1 +1 @@@\n", "merge"),
        (b"Only in new: made.py\n", "diff -ruN"),
        (b"+more\n", "longer than its @@ line says"),
        (b"\n@@ -9 +9 @@\n-a\n+b\n", "no file's header"),
        (b"diff --git a/y b/y\nindex 1..2\n", "no hunk"),
        (b"diff --git a/x b/c\ncopy from x\ncopy to c\n", "which version of 'x'"),
    ],
)
def test_no_part_of_a_patch_is_dropped_or_guessed_at(text, cause, root, write):
    assert cause in refusal(b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-1\n+2\n" + text, write(root, {"x": "1\n"}))


def test_utf16_is_not_trusted(root):
    assert "PowerShell" in refusal("--- /dev/null\n+++ x\n@@ -0,0 +1 @@\n+├⌐\n".encode("utf-16"), root)


def test_carriage_returns_on_some_lines_are_named_as_the_cause(root, write):
    assert "CRLF" in refusal(b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-1\r\n+2\r\n", write(root, {"x": "1\n"}))


def test_a_submodule_is_named_unless_its_files_diffs_are_given(root, write, git, commit):
    commit(write(root / "lib", {"y": "1\n"}))
    commit(write(root, {"x": "1\n"}))
    write(root, {"x": "2\n", "lib/y": "2\n"})
    dirty = git(root, "diff")
    commit(root / "lib")
    for patch in (dirty, git(root, "diff"), git(root, "diff", "--submodule=log")):
        assert "submodule 'lib'" in refusal(patch, root)
    undone = parse_patch(git(root, "diff", "--submodule=diff"), Tree.of_folder(root), reverse=True)
    assert {state.path: state.content for state in undone.after} == {"x": b"1\n", "lib/y": b"1\n"}


def test_a_copy_that_was_changed_since_is_not_undone(root, write):
    tree = Tree.of_folder(write(root, {"x": "1\n", "y": "2\n"}))
    with pytest.raises(InputError, match="cannot be undone"):
        parse_patch(b"diff --git a/x b/y\ncopy from x\ncopy to y\n", tree, reverse=True)
