"""The guides and the README's first screen show what their commands really print."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from genesis_cluster.frontends.cli.app import app
from tests.instance import COMMAND, NO_PLUGINS
from tests.transcripts import BLOCK, ids_if_matching, replay, steps_of

ROOT = Path(__file__).parents[1]
GUIDES = sorted(ROOT.glob("docs/guides/*.md"))
PAGES = [ROOT / "README.md", *GUIDES]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """The variables of someone who has a clone in `~/genesis`, and has installed it as the README says."""
    home = tmp_path_factory.mktemp("you")
    shutil.copytree(ROOT / "examples", home / "genesis/examples")
    subprocess.run(["git", "init", "-q", home / "genesis"], check=True)
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/genesis").symlink_to(COMMAND)
    environment = NO_PLUGINS | {
        "HOME": str(home),
        "PATH": f"{home}/.local/bin:{os.defpath}",
        "LANG": "C.UTF-8",
        "GENESIS_WORKERS": "2",
        # Or a busy machine would cut the mutants short. They end as soon as they are done.
        "GENESIS_EVIDENCE_SECONDS": "100",
    }
    yield environment
    subprocess.run([COMMAND, "down"], env=environment, check=True)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_shows_what_its_commands_print(page, reader, tmp_path):
    steps = steps_of(page.read_text("utf-8"))
    assert any("genesis " in step.command for step in steps)
    replay(steps, Path(reader["HOME"], "genesis"), reader, tmp_path / "output")


@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_has_no_block_of_commands_that_is_not_run(page):
    assert {language for _, language, _ in BLOCK.findall(page.read_text("utf-8"))} <= {"console", "toml"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_that_are_only_named_exist_with_their_options(page):
    group = typer.main.get_command(app)
    for line in re.findall(r"`genesis ([a-z][^`|]*)", page.read_text("utf-8")):
        name, *arguments = shlex.split(line)
        group.load(name)
        group.commands[name].make_context(name, arguments)


@pytest.mark.parametrize(
    ("shown", "real", "ids"),
    [
        ("goal 0123456789ab\n...\n  cost 1.0 s", "goal ba9876543210\na\nb\n  cost 31.5 s", 1),
        ("a long ...\n", "a long line\n", 0),
        ("kept 3 of 3", "kept 2 of 3", None),
        ("a\nb", "a\nwarning\nb", None),
        ("", "warning", None),
        ("...\nb\n...\na\n...", "a\nb", None),
        ("0123456789ab 0123456789ab", "ba9876543210 ba9876543211", None),
    ],
)
def test_output_may_differ_only_in_what_varies_or_is_left_out(shown, real, ids):
    found = ids_if_matching(shown, real)
    assert (found if found is None else len(found)) == ids


@pytest.mark.parametrize("block", ["$ echo a\nb\n", "$ false\n", "$ false | cat\n"])
def test_a_replay_fails_on_other_output_or_another_exit_code(block, tmp_path):
    steps = steps_of(f"```console\n$ cat <<'EOF'\n$ a\nEOF\n...\n{block}```")
    environment = {"HOME": str(tmp_path), "PATH": os.defpath}
    replay(steps[:1], tmp_path, environment, tmp_path / "output")
    with pytest.raises(AssertionError):
        replay(steps, tmp_path, environment, tmp_path / "output")
