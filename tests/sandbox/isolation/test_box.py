import errno
import os
import py_compile
from pathlib import Path

import pytest

from genesis_cluster.core.evaluation.dependencies import _output
from genesis_cluster.core.sandbox.isolation import box as box_module
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.workspace_pb2 import FileMode, FileState


def test_changes_lie_over_the_snapshot(project):
    script = FileState(path="bin/go", content=b"echo new; exit 7", mode=FileMode.FILE_MODE_EXECUTABLE)
    result = project.run("cat src/app.py >&2; bin/go", [script])
    assert (result.code, result.output, result.exceeded) == (7, "VALUE = 'snapshot'\nnew\n", "")
    assert project.run("test -e src/app.py", [FileState(path="src/app.py", absent=True)]).code == 1


def test_writes_last_as_long_as_the_box_and_reach_nothing_else(project):
    with project.open() as box:
        box.run('echo a > src/app.py; echo b > "$TMPDIR/b"; echo c > "$HOME/c"', {}, 60)
        assert box.run('cat src/app.py "$TMPDIR/b" "$HOME/c"', {}, 60).output == "a\nb\nc\n"
    assert project.run('cat src/app.py; ls "$HOME"').output == "VALUE = 'snapshot'\n"
    assert (project.root / "src/app.py").read_text() == "VALUE = 'original'\n"
    assert not list(project.sandbox.scratch.iterdir())


@pytest.mark.parametrize("spelling", ["{}/src/app.py", "'{}/src/app.py'", '"{}"/src/app.py'])
def test_the_repositorys_own_path_leads_to_the_copy(project, spelling):
    assert project.run(f"cat {spelling.format(project.root)}").output == "VALUE = 'snapshot'\n"


def test_only_named_variables_are_inherited(project, monkeypatch):
    monkeypatch.setenv("FAKE_TOKEN", "secret")
    with project.open(variables={"A": "1", "B": "1", "PYTHONPATH": "/last"}, import_paths=["src"]) as box:
        result = box.run('cat; echo "$FAKE_TOKEN$A$B $PYTHONPATH"', {"B": "2", "PYTHONPATH": "/first"}, 60)
        assert result.output == f"12 /first:{box.root}/src:/last\n"


def test_mounts_inside_the_root_are_there_but_read_only(project):
    tool = project.write(project.root / ".venv/bin/tool", "echo tool")
    tool.chmod(0o755)
    built = project.write(project.root / "src/fast.so", "built\n")
    project.write(project.home / "store/dep.js", "dep\n")
    (project.root / "node_modules").symlink_to("../store")
    mounts = [project.root / name for name in (".venv", "src/fast.so", "node_modules", "gone")]
    with project.open(mounts=mounts, variables={"PATH": f"{tool.parent}:/usr/bin:/bin"}) as box:
        box.run("echo x > src/fast.so; touch .venv/new", {}, 60)
        assert box.run("tool; cat src/fast.so node_modules/dep.js", {}, 60).output == "tool\nbuilt\ndep\n"
    assert built.read_text() == "built\n"
    assert not (project.root / ".venv/new").exists()


def test_a_mount_never_hides_the_snapshot(project):
    project.write(project.root / "src/built.txt", "built\n")
    (project.home / "alias").symlink_to(project.root / "src")
    mounts = [project.home, project.root, project.root / "src", project.home / "alias"]
    assert project.run("cat src/app.py src/built.txt", mounts=mounts).output == "VALUE = 'snapshot'\nbuilt\n"


def test_stale_bytecode_does_not_stand_in_for_a_patch(project):
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    py_compile.compile(project.tree / "src/app.py", invalidation_mode=unchecked)
    patch = [FileState(path="src/app.py", content=b"VALUE = 'patched'\n")]
    command = project.python("import app; print(app.VALUE)") + "; find . -name '*.pyc'"
    assert project.run(command, patch, import_paths=["src"]).output == "patched\n"


def test_ordinary_programs_work(project):
    code = """
import asyncio, os, shutil, subprocess, threading
asyncio.run(asyncio.sleep(0))
thread = threading.Thread(target=print, args=["thread"]); thread.start(); thread.join()
os.chmod("src/app.py", 0o640); os.utime("src/app.py", (5, 5)); os.chown("src/app.py", -1, os.getgid())
status = os.stat(shutil.copy2("src/app.py", "copy.py"))
child = subprocess.Popen(["sleep", "60"], start_new_session=True)
os.killpg(child.pid, 15)
print(oct(status.st_mode), status.st_mtime, child.wait())
"""
    result = project.run(
        project.python(code) + "; git init -q 2>/dev/null; touch .git/new; yes | head -1 > /dev/stdout"
    )
    assert result.output == "thread\n0o100640 5.0 -15\ny\n"


def test_written_lists_only_regular_files_that_commands_wrote(project, monkeypatch):
    monkeypatch.setattr(box_module, "MAX_WRITTEN_BYTES", 100)
    secret = project.write(project.home / "secret.xml", "secret")
    project.write(project.tree / "old.xml", "old")
    command = f"""mkdir out; echo a > out/a.xml; echo b > "$TMPDIR/b.xml"; echo c > c.txt; mkfifo fifo.xml
        ln -s {secret} link.xml; ln -s {project.home} folder; head -c 101 /dev/zero > big.xml"""
    with project.open([FileState(path="patched.xml", content=b"patched")]) as box:
        assert box.run(command, {}, 60).output == ""
        found = [(Path(path).name, content) for path, content in box.written(".xml")]
    assert found == [("a.xml", b"a\n"), ("b.xml", b"b\n")]


def test_a_background_command_talks_through_fifos(project):
    with project.open() as box:
        os.mkfifo(box.exchange / "in")
        process = box.start('read word < "$X/in"; echo $word > "$X/out"', {"X": str(box.exchange)})
        assert process.wait(0) is None
        (box.exchange / "in").write_text("hello\n")
        assert process.wait(60).code == 0
        assert (box.exchange / "out").read_text() == "hello\n"


def test_the_setup_command_leaves_no_link_where_the_host_writes(project, tmp_path):
    (outside := tmp_path / "outside").write_text("kept")
    with project.open(setup_command=f'ln -s {outside} "$HOME/../exchange/source"') as box:
        (box.exchange / "source").write_text("written")
    assert outside.read_text() == "kept"


def test_an_answer_that_a_command_made_a_link_is_neither_read_nor_emptied(project, tmp_path):
    (outside := tmp_path / "outside").write_text("kept")
    with project.open() as box:
        assert _output(box, f'{{ echo one; ln -sf {outside} "$HOME/../exchange/answer"; }}') == "one\n"
        assert _output(box, "echo two") == "two\n"
    assert outside.read_text() == "kept"


def test_the_setup_command_runs_first_and_its_failure_is_explained(project):
    assert project.run("cat made", setup_command="echo ready > made").output == "ready\n"
    with pytest.raises(EnvironmentFault, match=r"exited with 3.*\nno compiler\n"):
        project.run("true", setup_command="echo no compiler; exit 3")


@pytest.mark.parametrize("variables", [{"A": "x\0y"}, {"A=B": "x"}, {"A": "x" * 200_000}])
def test_a_variable_that_cannot_be_passed_is_refused(project, variables):
    with pytest.raises(InputError, match="variable"):
        project.run("true", variables=variables)


def test_a_full_disk_is_named(project, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(box_module.Folders, "create", full)
    with pytest.raises(EnvironmentFault) as raised:
        project.run("true")
    assert raised.value.code == "disk_full"
    assert not list(project.sandbox.scratch.iterdir())


@pytest.mark.parametrize("path", ["../escape.py", "src", "src/app.py/below"])
def test_a_change_that_does_not_fit_the_snapshot_is_refused(project, path):
    with pytest.raises(InputError):
        project.run("true", [FileState(path=path, content=b"x")])
