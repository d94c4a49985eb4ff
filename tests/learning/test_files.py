"""Task files and bundles, as people and strangers write them."""

import json
import zipfile
from pathlib import Path

import pytest
import yaml

from genesis_cluster.core.workspace.snapshot import digest
from genesis_cluster.errors import InputError
from genesis_cluster.faculties.experiments import bundle
from genesis_cluster.faculties.experiments.admission import hash_of
from genesis_cluster.faculties.experiments.task_file import read_task_file
from genesis_cluster.v1.experiment_pb2 import Experiment
from genesis_cluster.v1.workspace_pb2 import Snapshot

EXAMPLE = Path(__file__).parents[2].joinpath("examples/sum-of-squares.yaml").read_text()


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "e.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_task_file(tmp_path / "e.yaml").spec

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + EXAMPLE.replace("\n", "\r\n\r\n"),
        EXAMPLE.encode("utf-16"),
        EXAMPLE.replace("critic-repair", "Critic Repair")
        .replace("input:", "Input:")
        .replace("tasks:", "TASKS:"),
        json.dumps(yaml.safe_load(EXAMPLE), indent=1),
    ],
)
def test_a_task_file_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == read(EXAMPLE)
    assert len(read(saved).tasks[0].cases) == 7


def test_json_may_have_tabs_escapes_and_numbers_in_other_spellings(tmp_path):
    document = yaml.safe_load(EXAMPLE) | {"name": r"a 🔧 \ud83d\udd27", "trials": 2.0, "seed": "7"}
    (tmp_path / "e.json").write_text(json.dumps(document, indent="\t"))
    spec = read_task_file(tmp_path / "e.json").spec
    assert (spec.name, spec.trials, spec.seed) == (document["name"], 2, 7)


def test_values_mean_what_they_would_in_json(read):
    task = read(
        EXAMPLE.replace("[5]", "[no, 2024-01-01, 007, '1', 1e3, True, ~, 1e999]").replace("n: 1", "n: 1.10")
    ).tasks[0]
    assert json.loads(task.cases[2].input) == ["no", "2024-01-01", "007", "1", 1000, True, None, "1e999"]
    assert task.version == "1.10"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trials: 1", "trials: many", "line 4: trials must be a whole number"),
        ("trials: 1", "trails: 1", "line 4: trails is not a field here\nDid you mean 'trials'"),
        ("trials: 1", "trials: 1\nTrials: 2", "line 5: Trials is given twice"),
        ("critic-repair", "magic", "line 3: strategy is unknown"),
        ("[5], output: 25", "[5]", r"line 14: tasks\[0\].development\[2\] lacks the field 'output'"),
        ("    version: 1\n", "", r"line 8: tasks\[0\] lacks the field 'version'"),
        ("    version: 1\n", "    version: 1\n    repo: .\n", "does not go here"),
        ("    goal:", "\tgoal:", "line 10: .*character"),
        ("[5]", "[" * 5000 + "]" * 5000, "nest"),
        ("[5]", "&loop [*loop]", "line 14: .*nested"),
        ("[5]", r'"\U00110000"', "line 14: .*escape"),
        ("[5]", f"[&a0 1{''.join(f', &a{n + 1} [*a{n}, *a{n}]' for n in range(60))}]", "1,000,000 values"),
        (
            EXAMPLE,
            "tasks: [{id: a, version: 1, repo: nowhere}]",
            r"line 1: tasks\[0\].repo names .*not a folder",
        ),
        (EXAMPLE, "", "is empty"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_task_file_names_the_field_and_line(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(EXAMPLE.replace(old, new))


def write_bundle(path, paths=("a.py",), size=10):
    content = b"x" * size
    listing = Snapshot(
        files=[{"path": name, "digest": digest(content)} for name in paths]
    ).SerializeToString()
    environment = {
        "root": "/home/me/r",
        "interpreter": "/home/me/r/.venv/bin/python",
        "variables": {"K": "private"},
    }
    environment |= {
        "test_command": "/home/me/r/.venv/bin/python -m pytest /home/me/r/t",
        "mounts": ["/home/me"],
    }
    task = {"id": "t", "workspace": {"snapshot": digest(listing), "environment": environment}}
    spec = {"tasks": [task], "trials": 1, "strategy": "STRATEGY_SOLVE", "budget": {"max_seconds": 1}}
    experiment = Experiment(spec=spec, trials=[{"task": "t", "artifact": digest(content)}])
    experiment.spec.tasks[0].hash = hash_of(experiment.spec.tasks[0])
    bundle.write_bundle(path, experiment, [listing, content])
    return path


def repack(path, change, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path) as archive:
        members = change({name: archive.read(name) for name in archive.namelist()})
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def refusal(path):
    with pytest.raises(InputError) as caught, bundle.open_bundle(path):
        pass
    return caught.value.message


def test_a_bundle_says_nothing_of_the_machine_that_wrote_it(tmp_path):
    with bundle.open_bundle(write_bundle(tmp_path / "b.zip")) as opened:
        assert "/home/me" not in str(opened.experiment) and "private" not in str(opened.experiment)
        assert (
            opened.experiment.spec.tasks[0].workspace.environment.test_command
            == '"$GENESIS_PYTHON" -m pytest ./t'
        )


BLOB = f"blobs/{digest(b'x' * 10)}"


def resealed(members):
    manifest = members[bundle.MANIFEST].replace(b"-m pytest", b"-m other")
    return members | {bundle.MANIFEST: manifest, bundle.SEAL: f"genesis-bundle 1 {digest(manifest)}"}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda members: members | {BLOB: b"other"}, "does not match its hash"),
        (
            lambda members: members | {bundle.MANIFEST: members[bundle.MANIFEST] + b" "},
            "does not match its hash",
        ),
        (resealed, "task 't' does not match its hash"),
        (lambda members: {name: data for name, data in members.items() if name != BLOB}, "it lacks blobs/"),
        (lambda members: members | {"../outside": b""}, "has no place"),
        (lambda members: members | {bundle.SEAL: members[bundle.SEAL].replace(b" 1 ", b" 2 ")}, "format 2"),
    ],
)
def test_an_altered_bundle_is_refused(tmp_path, change, cause):
    repack(write_bundle(tmp_path / "b.zip"), change)
    assert cause in refusal(tmp_path / "b.zip")


def test_a_bundle_cannot_reach_outside_its_folder_or_grow_without_bound(tmp_path, monkeypatch):
    path = tmp_path / "b.zip"
    assert "outside" in refusal(write_bundle(path, ["../../a.py"]))
    assert "a repository in it holds over" in refusal(write_bundle(path, map(str, range(2000)), 1 << 20))
    repack(write_bundle(path), dict, zipfile.ZIP_BZIP2)
    assert "not deflated" in refusal(path)
    write_bundle(path, size=100_000)
    monkeypatch.setattr(bundle, "MOST_BYTES", 50_000)
    assert "it holds over" in refusal(path)


def test_a_cut_or_missing_bundle_is_refused(tmp_path):
    whole = write_bundle(tmp_path / "b.zip").read_bytes()
    for length in range(0, len(whole), 97):
        (tmp_path / "b.zip").write_bytes(whole[:length])
        assert "cannot be replayed" in refusal(tmp_path / "b.zip")
    assert "No such file" in refusal(tmp_path / "none.zip")
