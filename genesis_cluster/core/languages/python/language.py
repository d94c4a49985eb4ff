"""Python behind the port. Its runners report through `sandbox/probe/`, which also takes its coverage."""

from collections.abc import Iterator

from genesis_cluster.base.parsing import parse_python
from genesis_cluster.core.languages.definitions import TestFile
from genesis_cluster.core.languages.port import Language, Obstacle, TestCommand, Toolchain, folders_with
from genesis_cluster.core.languages.python import detection, settings
from genesis_cluster.core.languages.python.definitions import PythonTests
from genesis_cluster.core.languages.python.launchers import UV_OFFLINE
from genesis_cluster.core.languages.python.obstacles import obstacles
from genesis_cluster.core.workspace.trees import Tree


class Python(Language):
    name = "Python"
    suffixes = (".py",)
    manifests = ("pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "uv.lock", "poetry.lock")

    def test_commands(self, tree: Tree) -> list[TestCommand]:
        return detection.test_commands(tree)

    def toolchain(self, tree: Tree) -> Toolchain:
        return Toolchain(variables=UV_OFFLINE if folders_with(tree.files, "uv.lock") else {})

    def obstacles(self, tree: Tree, test: TestCommand) -> Iterator[Obstacle]:
        return obstacles(tree, test)

    def runner_settings(self, path: str, content: bytes) -> str | None:
        return settings.runner_settings(path, content)

    def function_of(self, name: str) -> str:
        return name.partition("[")[0]

    def read_tests(self, path: str, content: bytes) -> TestFile:
        try:
            return PythonTests(path, parse_python(content))
        except (SyntaxError, ValueError) as error:
            return PythonTests(path, str(error))
