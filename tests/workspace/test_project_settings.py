"""`genesis.toml` and `[tool.genesis]`: which version counts, how it ranks, and what needs consent."""

import shlex
import sys

import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.client import Client
from genesis_cluster.client.project import Caller
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings, load_settings
from genesis_cluster.core.workspace.change import ChangeRequest
from genesis_cluster.core.workspace.project_settings import settings_on_disk
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.cli.checkup import CHECKS
from tests.instance import Instance

STRICT = 'test = "true all"\nprotect = ["ci/"]\n'
LOOSE = 'test = "true few"\nallow = ["anything"]\n'


@pytest.fixture
def instance(home):
    return Home(home)


@pytest.fixture
def notes():
    return []


@pytest.fixture
def used(instance, root, notes):
    def used(request=None, *, test=None, settings=None, folder=root, **caller):
        settings, caller = settings or load_settings(instance), Caller(notes.append, **caller)
        return freeze(instance, settings, folder, test, None, request=request, caller=caller).settings

    return used


@pytest.fixture
def repo(root, write, git, commit):
    git(root, "init", "-q", "-b", "main")
    commit(write(root, {"genesis.toml": STRICT, "sub/a.txt": "a\n"}))
    return root


@pytest.mark.parametrize(
    "files",
    [
        {"genesis.toml": STRICT},
        {"genesis.toml": '\ufeffTest = "true all"\r\nprotect = "ci/"\r\n'},
        {"pyproject.toml": f"[project]\nname = 'x'\n[tool.genesis]\n{STRICT}"},
        {"pyproject.toml": f"[tool.Genesis]\n{STRICT}"},
        {"genesis.toml": STRICT, "pyproject.toml": "broken ["},
    ],
)
def test_the_ways_to_write_them_read_the_same(root, write, files):
    assert settings_on_disk(write(root, files)).values == {"test": "true all", "protect": ["ci/"]}


def test_genesis_toml_replaces_the_table_and_says_so(root, write, used, notes):
    write(root, {"genesis.toml": STRICT, "pyproject.toml": f"[tool.genesis]\n{LOOSE}"})
    assert (used().test, used().allow) == ("true all", [])
    assert "[tool.genesis] in pyproject.toml is not" in notes[0]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('tests = "x"', "'tests' in .*Did you mean 'test'"),
        ('model = "none"', "'model' in .*config.toml"),
        ('services = ["redis-server", " "]', "list of shell commands"),
        ('test = ["a", "b"]', "'test' in .*one shell command"),
        ('test = " "', "'test' in .*one shell command"),
        ('test = "echo \'"', "'test' in .*quotes"),
        ('test = "pytest\xa0-q"', "'test' in .*no-break space"),
        ("protect = [1]", "'protect' in .*list of strings"),
        ('mounts = ["a\\u0000"]', "'mounts' in .*list of strings"),
        ('test = "a"\nTEST = "b"', "given twice"),
        ("test = pytest", "not valid TOML"),
    ],
)
@pytest.mark.parametrize("name", ["genesis.toml", "pyproject.toml"])
def test_a_bad_setting_names_its_file_and_key(root, write, name, text, complaint):
    write(root, {name: text if name == "genesis.toml" else f"[tool.genesis]\n{text}"})
    with pytest.raises(InputError, match=f"(?s){complaint}") as caught:
        settings_on_disk(root)
    assert name in caught.value.message


def test_a_symlink_is_followed_only_within_the_project(root, write, commit, used):
    write(root, {"ci/settings.toml": STRICT})
    (root / "genesis.toml").symlink_to("ci/settings.toml")
    commit(root)
    (root / "genesis.toml").unlink()
    (root / "genesis.toml").symlink_to("../settings.toml")
    assert used(ChangeRequest()).test == "true all"
    with pytest.raises(InputError, match="symlink"):
        used()


def test_they_rank_above_the_home_and_below_variables_and_flags(repo, instance, used, monkeypatch):
    instance.config.write_text('test = "true home"\nprotect = ["mine"]\nsetup_command = "true"\n')
    assert (used().test, used().setup_command, used().protect) == ("true all", "true", ["ci/", "mine"])
    given = used(settings=Settings(test="true given", protect=[]))
    assert (given.test, given.protect) == ("true given", ["ci/"])
    monkeypatch.setenv("GENESIS_TEST", "true variable")
    assert (used().test, used(test="true flag").test) == ("true variable", "true flag")


def test_a_change_cannot_loosen_its_own_judgment(repo, write, git, used, notes):
    write(repo, {"genesis.toml": LOOSE})
    for request in (ChangeRequest(), ChangeRequest(patch=git(repo, "diff"))):
        notes.clear()
        assert (used(request).test, used(request).allow) == ("true all", [])
        assert "the base's are used" in notes[0]
    assert used().test == "true few"
    git(repo, "update-index", "--assume-unchanged", "genesis.toml")
    write(repo, {"b.txt": ""})
    assert used(ChangeRequest()).test == "true all"


def test_settings_that_were_never_committed_are_not_the_bases(root, write, commit, used, notes):
    commit(write(root, {"a.txt": ""}))
    write(root, {"genesis.toml": LOOSE})
    assert used(ChangeRequest(), test="true").allow == []
    assert "it has none" in notes[0]
    assert (used(is_agent=True).test, used(is_agent=True).allow) == ("true few", [])


def test_an_agent_cannot_swap_the_test_command(repo, instance, used, notes):
    assert used(test="true few", is_agent=True).test == "true all"
    assert "`true few` was not run" in notes[0]
    other = repo.with_name("other")
    other.mkdir()
    assert used(test="true few", folder=other, is_agent=True).test == "true few"
    instance.config.write_text('test = "true home"')
    assert used(test="true few", folder=other, is_agent=True).test == "true home"


def test_an_agent_cannot_choose_a_base_with_other_settings(repo, write, git, commit, used):
    git(repo, "switch", "-qc", "topic")
    commit(write(repo, {"genesis.toml": LOOSE}))
    write(repo, {"sub/a.txt": "b\n"})
    for request in (ChangeRequest(base="HEAD"), ChangeRequest(patch=git(repo, "diff")), None):
        assert (used(request).test, used(request, is_agent=True).test) == ("true few", "true all")


def test_an_agent_cannot_leave_the_settings_behind_in_a_subfolder(repo, write, commit, used, notes):
    assert used(folder=repo / "sub", test="true").test == "true" and "do not apply" in notes[0]
    for files in ({}, {"sub/genesis.toml": LOOSE}):
        with pytest.raises(InputError, match="part of the project"):
            used(folder=write(repo, files) / "sub", test="true", is_agent=True)
    commit(repo)
    assert used(folder=repo / "sub", is_agent=True).test == "true few"


@pytest.fixture
def surroundings(root, write, tmp_path):
    write(tmp_path, {"outside/bin/tool": "", "outside/lib/x": ""})
    write(root, {".env": "", "data/rows.csv": "", "keys/server.pem": "", "linking/a": ""})
    write(root, {"own/python": f"#!/bin/sh\ntouch {tmp_path}/ran\n", "own/run": "#!/bin/sh\n"})
    write(root, {"own/indirect": f"#!{tmp_path}/outside/bin/tool\n"})
    for program in (tmp_path / "outside/bin/tool", *(root / "own").iterdir()):
        program.chmod(0o755)
    (root / "link").symlink_to("../outside")
    (root / "linking/out").symlink_to("../../outside")


@pytest.mark.parametrize(
    "text",
    [
        'pass_variables = ["KEY"]',
        'services = ["true", "../outside/bin/tool --port 1"]',
        *(f'mounts = ["{path}"]' for path in ("../outside", "~", "link", "linking", ".env", "keys", ".")),
        *(f'setup_command = "{word}"' for word in ("../outside/bin/tool", "link/bin/tool", "own/indirect")),
    ],
)
def test_reaching_outside_needs_consent(root, write, used, surroundings, text, tmp_path):
    write(root, {"genesis.toml": text})
    with pytest.raises(InputError, match="genesis consent --repo"):
        used()
    assert not (tmp_path / "ran").exists()


def test_the_projects_own_files_and_the_users_programs_need_none(
    root, write, used, surroundings, monkeypatch
):
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin:/usr/bin:/bin")
    write(
        root, {"genesis.toml": 'mounts = ["data"]\ntest = "own/run && python -m pytest && /bin/sh -c true"'}
    )
    assert used().mounts == ["data"]


def test_a_tool_on_the_path_brings_its_interpreter(root, write, used, surroundings, tmp_path, monkeypatch):
    write(tmp_path, {"tools/hatch": f"#!{tmp_path}/outside/bin/tool\n"})
    (tmp_path / "tools/hatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/tools:/usr/bin:/bin")
    assert used(folder=write(root, {"genesis.toml": 'test = "hatch run pytest"'})).test


def test_a_tracked_virtualenv_is_not_the_users(root, write, commit, used, surroundings, tmp_path):
    write(root, {"venv/pyvenv.cfg": "", "venv/bin/activate": "", "genesis.toml": 'test = "check"'})
    (root / "venv/bin/check").symlink_to(tmp_path / "outside/bin/tool")
    commit(root)
    with pytest.raises(InputError, match="consent"):
        used()


def test_consent_is_given_once_for_each_repository_and_value(root, write, instance, used):
    files = {"genesis.toml": 'test = "true"\npass_variables = ["A"]'}
    write(root, files)
    for caller in ({"ask": lambda _: False}, {"ask": lambda _: True, "is_agent": True}):
        with pytest.raises(InputError, match="variable A"):
            used(**caller)
    assert used(settings=Settings(pass_variables=["B"])).pass_variables == ["B"]
    assert used(ask=lambda _: True).pass_variables == used(is_agent=True).pass_variables == ["A"]
    with pytest.raises(InputError, match="variable A"):
        used(folder=write(root.with_name("other"), files))
    write(root, {"genesis.toml": 'test = "true"\npass_variables = ["A", "B"]'})
    with pytest.raises(InputError, match="to:\n  pass the variable B to the tests\nTo agree"):
        used()
    with Client(instance.path) as client:
        assert len(client.consent(root)) == 2 and used()
        client.revoke_consent(root)
    with pytest.raises(InputError, match="variable A"):
        used()


def test_the_command_that_a_refusal_names_grants_the_bases_access(root, write, commit, used, home):
    commit(write(root, {"genesis.toml": 'test = "true"\npass_variables = ["A"]'}))
    write(root, {"genesis.toml": 'pass_variables = ["B"]'})
    with pytest.raises(InputError) as caught:
        used(ChangeRequest())
    _, *arguments = shlex.split(caught.value.message.rpartition("run: ")[2])
    assert Instance(home).json(*arguments) == {"granted": ["pass the variable A to the tests"]}
    assert used(ChangeRequest()).pass_variables == ["A"]


def test_the_doctor_shows_the_projects_command(repo, write, instance, monkeypatch):
    monkeypatch.chdir(repo)
    assert CHECKS["tests"](instance, Settings()) == ("ok", "true all")
    write(repo, {"genesis.toml": "tset = 1"})
    assert CHECKS["tests"](instance, Settings())[0] == "fail"
