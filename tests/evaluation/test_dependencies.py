import json
import platform
from importlib.metadata import version

import pytest

from genesis_cluster.core.evaluation.dependencies import Unmet, installed_packages, unmet_requirements
from genesis_cluster.core.evaluation.manifests.ranges import npm_range, poetry_range

INSTALLED = {"python": "3.11.4", "packaging": "24.1", "typing-extensions": "4.5", "npm:@a/b": "1.2.3"}
# Each has the requirement on its third line.
PEP_508 = [
    ("pyproject.toml", "[project]\nname = 'shop'\ndependencies = [\"%s\"]\n"),
    ("setup.cfg", "[options]\ninstall_requires =\n    %s\n"),
    ("setup.py", 'from setuptools import setup\nBASE = [\n"%s"]\nsetup(install_requires=BASE + [])\n'),
    ("requirements.txt", "# pinned\n-r other.txt\n%s \\\n    --hash=sha256:00  # why\n"),
    ("requirements/base.txt", "-e .\r\n\r\n%s\r\n"),
    ("Requirements.TXT", "\ufeff# pinned\r\r%s"),
    ("environment.yml", "dependencies:\n- pip:\n  - %s\n"),
]


def unmet(before, after):
    def encoded(files):
        return {path: text.encode() for path, text in files.items()}

    return unmet_requirements(encoded(before), encoded(after), lambda: INSTALLED)


def edited(path, template, old, new):
    return unmet({path: template % old}, {path: template % new})


@pytest.mark.parametrize(("path", "template"), PEP_508)
@pytest.mark.parametrize(
    ("new", "installed"),
    [
        ("packaging==9999", "24.1"),
        ("Typing_Extensions[x] >= 5", "4.5"),
        ("absent", ""),
        ("absent; python_version < '3.12'", ""),
        ("packaging @ git+https://example.invalid/p.git", "24.1"),
        ("packaging=24.1", "24.1"),
        ("packaging\N{NO-BREAK SPACE}==9999", "24.1"),
        ("packaging>=24", None),
        ("typing.extensions~=4.1", None),
        ("absent; python_version >= '3.12'", None),
        ("absent; sys_platform == 'win32'", None),
    ],
)
def test_a_changed_requirement_is_compared_with_what_is_installed(path, template, new, installed):
    wanted = [] if installed is None else [Unmet(path, 3, new, installed, False)]
    assert edited(path, template, "packaging>=20", new) == wanted


@pytest.mark.parametrize(
    ("path", "template", "met", "not_met"),
    [
        ("pyproject.toml", "[project]\nrequires-python = '%s'", ">=3.11", ">=3.12"),
        ("setup.cfg", "[options]\npython_requires = %s", ">=3.11", ">=3.12"),
        ("setup.py", "setup(\npython_requires='%s')", ">=3.11", ">=3.12"),
        ("environment.yml", "dependencies:\n- conda-forge::packaging%s\n- ffmpeg", "=24", "=25=py_0"),
        ("Pipfile", "[requires]\npython_version = '%s'", "3.11", "3.12"),
        ("Pipfile", "[packages]\npackaging = %s", "'*'", "{version = '==9999'}"),
        ("Pipfile", "[packages]\nabsent = {%s}", "sys_platform = \"== 'win32'\"", "version = '*'"),
        ("pyproject.toml", "[tool.poetry.dependencies]\npython = '%s'", "^3.9", "~3.12"),
        (
            "pyproject.toml",
            "[tool.poetry.dependencies]\npackaging = %s",
            "'^24'",
            "{git = 'https://x.invalid'}",
        ),
        ("pyproject.toml", "[tool.poetry.dependencies]\nx = [{version='1', python='%s'}]", "<3.9", "^3.9"),
        ("pyproject.toml", "[tool.uv.sources]\npackaging = {%s}", "workspace = true", "git = 'ssh://x'"),
        ("constraints.txt", "\n%s", "absent==1", "packaging<24"),
        ("dev-requirements.txt", "\n-e %s", "./lib", "git+https://x.invalid/p#egg=packaging"),
        ("package.json", '{"dependencies": {\n"@a/b": "%s"}}', "^1.1", "^2"),
        ("package.json", '{"devDependencies": {\n"@a/b": "%s"}}', "workspace:^", "github:a/b"),
    ],
)
def test_each_kind_of_declaration_is_read(path, template, met, not_met):
    assert unmet({}, {path: template % met}) == []
    assert [(each.line, each.optional) for each in edited(path, template, met, not_met)] == [(2, False)]


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("pyproject.toml", "[project.optional-dependencies]\ndocs = ['%s']"),
        ("pyproject.toml", "[dependency-groups]\ndev = ['%s', {include-group = 'lint'}]"),
        ("setup.cfg", "[options.extras_require]\ndocs = %s"),
        ("setup.py", "setup(extras_require={'docs': ['%s'], ':os_name == \"nt\"': ['other']})"),
        ("requirements-lint.txt", "%s"),
        ("docs/requirements.txt", "%s"),
    ],
)
@pytest.mark.parametrize(
    ("old", "new", "optional"),
    [
        ("absent==1", "absent==2", True),
        ("packaging==20", "packaging==21", True),
        ("packaging>=20", "packaging>=99", False),
        ("absent", "packaging>=99", False),
    ],
)
def test_a_tool_is_optional_unless_the_tests_ran_with_it(path, template, old, new, optional):
    assert [each.optional for each in edited(path, template, old, new)] == [optional]


def test_the_environment_is_not_asked_unless_a_requirement_changed():
    before = {
        "requirements.txt": b"Absent >=1, <2\ngone",
        "package.json": b'{"dependencies": {"x": "latest"}}',
    }
    after = {
        "pyproject.toml": b"[project]\nname='My_Shop'\ndependencies=['absent<2,>=1', 'my-shop[all]']",
        "package.json": b'{"version": "2", "dependencies": {"x": "latest"}}',
        "tests/fixtures/requirements.txt": b"made-up",
        "notes.txt": b"word",
    }
    assert unmet_requirements(before, after, pytest.fail) == []


def test_an_extra_that_becomes_a_run_time_requirement_is_new():
    assert unmet({"requirements-dev.txt": "absent"}, {"requirements.txt": "absent"})


def test_a_frozen_list_from_powershell_is_read():
    assert unmet_requirements({}, {"requirements.txt": "absent==1\r\n".encode("utf-16")}, dict)


@pytest.mark.parametrize(
    ("path", "template", "shown", "line"),
    [
        ("uv.lock", '[[package]]\nname = "packaging"\nversion = "%s"', "packaging==99", 3),
        (
            "poetry.lock",
            '[[package]]\nname = "Typing_Extensions"\nversion = "%s"',
            "typing-extensions==99",
            3,
        ),
        ("package-lock.json", '{"packages": {"node_modules/@a/b": {\n"version": "%s"}}}', "@a/b@99", 2),
        ("Pipfile.lock", '{"default": {"packaging": {\n"version": "==%s"}}}', "packaging==99", 2),
        ("package-lock.json", '{"dependencies": {"@a/b": {\n"version": "%s"}}}', "@a/b@99", 2),
    ],
)
def test_a_lock_counts_where_the_environment_follows_it(path, template, shown, line):
    found = [each for old in ("0.1", *INSTALLED.values()) for each in edited(path, template, old, "99")]
    assert [(each.requirement, each.line, each.optional) for each in found] == [(shown, line, False)]


def test_the_projects_own_version_in_its_lock_is_no_dependency():
    template = '[[package]]\nname = "packaging"\nversion = "%s"\nsource = { editable = "." }'
    assert edited("uv.lock", template, "24.1", "25") == []


@pytest.mark.parametrize(
    "text",
    ["[[", "\0", "[]", "project = 1\npackage = [1]", '{"dependencies": [1]}', "(" * 9999, "a = a\nf(name=a)"],
)
def test_a_malformed_file_yields_nothing(text):
    names = "pyproject.toml Pipfile setup.cfg setup.py package.json environment.yml uv.lock package-lock.json"
    assert unmet(dict.fromkeys(names.split(), "{"), dict.fromkeys(names.split(), text)) == []


@pytest.mark.parametrize("read", [npm_range, poetry_range])
@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("^1.2.3", "1.9.0", "2.0.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0", "0.9.0", "1.0.0"),
        ("~1.2.3", "1.2.9", "1.3.0"),
        ("~1", "1.9.0", "2.0.0"),
        ("1.2.*", "1.2.9", "1.1.0"),
        ("1.2.3", "1.2.3", "1.2.4"),
        (">= 1.2 <2 || ^3", "3.1.0", "2.0.0"),
    ],
)
def test_ranges_that_npm_and_poetry_share(read, text, inside, outside):
    assert (read(text)(inside), read(text)(outside)) == (True, False)


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("1.x", "1.9.0", "2.0.0"),
        ("1.2 - 2.3", "2.3.9", "2.4.0"),
        (">1.2", "1.3.0", "1.2.9"),
        ("^2.0.0-beta.10", "2.0.0-rc.1", "2.0.0-beta.9"),
    ],
)
def test_ranges_of_npm_alone(text, inside, outside):
    assert (npm_range(text)(inside), npm_range(text)(outside)) == (True, False)


def test_the_installed_packages_are_those_that_the_tests_see(project):
    files = {
        f"{folder}/package.json": json.dumps({"version": number})
        for folder, number in {"node_modules/x": "1.0.0", "node_modules/@a/b": "2.0.0"}.items()
    }
    files |= {"node_modules/broken/package.json": "{", "test_it.py": "def test_it(): pass"}
    packages = installed_packages(project(files).suite)
    assert packages["python"] == platform.python_version()
    assert packages["typing-extensions"] == version("typing_extensions")
    assert {name: packages[name] for name in packages if ":" in name} == {
        "npm:x": "1.0.0",
        "npm:@a/b": "2.0.0",
    }
