from types import SimpleNamespace

from genesis_cluster.core.planning.masked_project import MaskedProject
from genesis_cluster.core.proposers.values.shown import shown_values
from genesis_cluster.core.workspace.project_secrets import ProjectSecrets
from genesis_cluster.core.workspace.trees import Tree
from genesis_cluster.internal.values_pb2 import Recording
from genesis_cluster.v1.workspace_pb2 import Environment


def test_a_model_sees_only_the_words_that_the_code_or_the_test_spells(surveyed):
    tests = "from m import f\ndef test_f():\n    assert f('Alice') == 1\n"
    project = surveyed({"m.py": "def f(name):\n    return name\n", "test_it.py": tests})
    recording = Recording(
        values=[{"text": "User(name='ALICE', pw='horse7battery')"}],
        visits=[{"line": 2, "values": {"name": 0}}],
    )

    shown = shown_values(project.problem(), SimpleNamespace(record=lambda _: recording), "m.py", [2])

    assert shown == {2: {"name": "User(name='ALICE', pw='...')"}}


def test_a_password_from_a_settings_file_is_masked_before_anyone_has_read_that_file(tmp_path):
    (tmp_path / "config.toml").write_text('password = "c0rrect-b4ttery"\n')
    tree = Tree.of_folder(tmp_path)
    project = MaskedProject(tree.files, ProjectSecrets(tree, Environment()), b"key")

    assert "c0rrect" not in project.mask_output("pw = 'c0rrect-b4ttery'")
