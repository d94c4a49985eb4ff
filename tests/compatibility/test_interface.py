"""A program written against a release keeps working."""

import re
import shutil
import subprocess
import tempfile

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from tests.compatibility.past import RELEASES, ROOT, each_release
from tests.compatibility.surface import breaks, surface
from tests.instance import need

# Names outside `v1` are not public, and are not in the stored bytes. All else about these is still compared.
RENAMED = {
    "Contender": "StoredCandidate",
    "Rival": "PassingCandidate",
    "contender": "candidate",
    "contenders": "passing",
}


def released_protos(release):
    released = FileDescriptorSet.FromString((release / "protos.binpb").read_bytes())
    for file in released.file:
        for message in file.message_type if file.package.endswith((".stored", ".internal")) else ():
            message.name = RENAMED.get(message.name, message.name)
            for field in message.field:
                if field.name in RENAMED:
                    field.name = RENAMED[field.name]
                    field.json_name = re.sub(r"_(.)", lambda found: found[1].upper(), field.name)
                package, _, kind = field.type_name.rpartition(".")
                if kind in RENAMED:
                    field.type_name = f"{package}.{RENAMED[kind]}"
    return released.SerializeToString()


def buf_breaking(protos, release):
    need(shutil.which("buf"), "buf")
    with tempfile.NamedTemporaryFile(suffix=".binpb", buffering=0) as against:
        against.write(released_protos(release))
        command = ["buf", "breaking", protos, "--against", against.name]
        return subprocess.run(command, capture_output=True, text=True)


@each_release
def test_every_released_call_command_setting_tool_and_route_is_still_taken(release, tmp_path):
    lines = (line.partition(":") for line in (release / "interface.txt").read_text("utf-8").splitlines())
    released = {name: parameters.split() for name, _, parameters in lines}
    assert "genesis solve" in released
    assert breaks(released, surface(tmp_path)) == []


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ("a b? --c?", False),
        ("a? b? c? --d?", False),
        ("b? a --c?", True),
        ("a b --c?", True),
        ("a --b? --c?", True),
        ("a b?", True),
        ("a b? --c? --d", True),
    ],
)
def test_what_counts_as_a_break(now, broken):
    assert breaks({"f": ["a", "b?", "--c?"], "gone": []}, {"f": now.split()}) == ["f"] * broken + ["gone"]


@each_release
def test_the_protos_break_nothing(release):
    checked = buf_breaking(ROOT / "proto", release)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_a_renamed_method_is_caught(tmp_path):
    protos = shutil.copytree(ROOT / "proto", tmp_path / "proto")
    planner = protos / "genesis_cluster/v1/planner.proto"
    planner.write_text(planner.read_text().replace("rpc ListGoals(", "rpc AllGoals("))
    assert "ListGoals" in buf_breaking(protos, RELEASES[0]).stdout
