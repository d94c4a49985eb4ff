"""An actor for each vLLM replica. Ray gives it its GPUs, if it needs any, and takes them back."""

import uuid
from contextlib import suppress

import ray
from ray.exceptions import RayError

from genesis_cluster.actors.remote import (
    NODE_LABEL,
    Described,
    NodeConfig,
    declared,
    kill,
    spawn,
    spawn_anywhere,
)
from genesis_cluster.config import NodeSettings
from genesis_cluster.core.models.vllm.fleet import Fleet, Replica
from genesis_cluster.core.models.vllm.installation import NOT_INSTALLED, has_gpu_build, is_cpu_build
from genesis_cluster.core.models.vllm.server import Server

PROBE_SECONDS = 30


class VllmActor(Server, Described):
    kind = "model"

    def __init__(self, config: NodeConfig, model: str) -> None:
        Described.__init__(self, config)
        here = self.describe()
        super().__init__(model, config.settings, "127.0.0.1" if here.node == config.machine else here.host)


def open_fleet(config: NodeConfig) -> Fleet:
    """A CPU build runs on the node's own machine, and once, since it uses all of the cores."""
    settings = config.settings

    def start(model: str) -> Replica:
        name = f"model-vllm-{uuid.uuid4().hex[:6]}"
        if is_cpu_build(settings.vllm):
            return spawn(VllmActor, name, 8, config, model).remote
        needs = {"num_cpus": 0, "num_gpus": settings.vllm_gpus}
        return spawn_anywhere(VllmActor, name, 8, needs, config, model).remote

    return Fleet(start, kill, lambda: 1 if is_cpu_build(settings.vllm) else settings.vllm_replicas)


def vllm_obstacle(settings: NodeSettings) -> str:
    if is_cpu_build(settings.vllm):
        return ""
    machines = [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]
    if able := [node["NodeID"] for node in machines if node["Resources"].get("GPU", 0) >= settings.vllm_gpus]:
        probe = declared(has_gpu_build)
        calls = [
            probe.options(num_cpus=0, label_selector={NODE_LABEL: each}).remote(settings.vllm)
            for each in able
        ]
        # Ray may give a replica any of them. One that does not answer is left for the replica to find out.
        with suppress(RayError):
            return "" if all(ray.get(calls, timeout=PROBE_SECONDS)) else NOT_INSTALLED
        return ""
    if settings.gpus_on_demand:
        return ""
    most = max(node["Resources"].get("GPU", 0) for node in machines)
    return (
        f"vLLM needs {settings.vllm_gpus} GPU on one machine, and Ray finds {most:g}\n"
        "Use another model, or set `vllm` to the environment of a CPU build. "
        "Where Ray can add GPU machines, set gpus_on_demand."
    )
