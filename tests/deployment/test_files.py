import shutil
import subprocess
import tomllib
from importlib.metadata import version

import jsonschema
import pytest
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from genesis_cluster.core.models.vllm.installation import pinned
from tests.deployment.hosts import ROOT
from tests.instance import need


@pytest.mark.parametrize("name", ["aws.yaml", "own-machines.yaml"])
def test_a_cluster_file_fits_the_schema_of_ray(name):
    config = prepare_config(yaml.safe_load((ROOT / "deploy" / name).read_text()))
    validate_config(config)
    with pytest.raises(jsonschema.ValidationError):
        validate_config(config | {"max_wrokers": 1})


def test_versions_are_pinned_in_one_place():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["optional-dependencies"]["vllm"][0].startswith(f"{pinned()};")
    declared = yaml.safe_load((ROOT / "k8s/base/cluster.yaml").read_text())["spec"]["rayVersion"]
    assert declared.split(".")[:2] == version("ray").split(".")[:2]


@pytest.mark.parametrize(
    "command",
    ["check config prometheus.yml", "check config ../../k8s/base/scrape.yml", "test rules alerts.test.yml"],
)
def test_promtool_accepts_the_configuration_and_each_alert_fires_when_it_should(command):
    need(shutil.which("promtool"), "promtool")
    ended = subprocess.run(
        ["promtool", *command.split()], cwd=ROOT / "deploy/prometheus", capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
