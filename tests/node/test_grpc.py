"""The node as any gRPC client, and the Python client, see it."""

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from genesis_cluster.client import Client
from genesis_cluster.client.upload import freeze
from genesis_cluster.config import Settings
from genesis_cluster.errors import InputError
from genesis_cluster.home import Home
from genesis_cluster.v1 import planner_pb2 as pb
from genesis_cluster.v1.goal_pb2 import Status
from genesis_cluster.v1.planner_pb2 import PutBlobsRequest
from genesis_cluster.v1.planner_pb2_grpc import PlannerServiceStub
from genesis_cluster.v1.sandbox_pb2 import RunRequest
from genesis_cluster.v1.sandbox_pb2_grpc import SandboxServiceStub
from tests.instance import BUGGY, FIXED, PYTEST, shapes

SERVICES = {
    f"genesis_cluster.v1.{name}Service" for name in ("Planner", "Sandbox", "Evaluator", "Memory", "Node")
}


@pytest.fixture(scope="module")
def channel(genesis):
    with grpc.insecure_channel(genesis.json("up")["grpc_address"]) as channel:
        yield channel


@pytest.fixture(scope="module")
def token(genesis):
    return [("authorization", f"Bearer {genesis.json('token')['token']}")]


def test_every_service_is_reflected_and_healthy(channel):
    assert set(ProtoReflectionDescriptorDatabase(channel).get_services()) >= SERVICES
    for service in ("", *SERVICES):
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
        assert answer.status == answer.SERVING


@pytest.mark.parametrize(
    "metadata", [[], [("authorization", "Bearer wrong")], [("authorization", "Bearer ")]]
)
def test_a_call_without_the_token_is_refused(channel, metadata):
    planner = PlannerServiceStub(channel)
    for call in (
        lambda: planner.ListGoals(pb.ListGoalsRequest(), metadata=metadata),
        lambda: next(planner.WatchGoal(pb.WatchGoalRequest(id="x"), metadata=metadata)),
        lambda: planner.PutBlobs(iter([pb.PutBlobsRequest()]), metadata=metadata),
    ):
        with pytest.raises(grpc.RpcError) as caught:
            call()
        assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_errors_have_standard_status_codes(channel, token):
    planner = PlannerServiceStub(channel)
    for call, code in (
        (lambda: planner.GetGoal(pb.GetGoalRequest(id="zzz"), metadata=token), "NOT_FOUND"),
        (lambda: next(planner.WatchGoal(pb.WatchGoalRequest(id="zzz"), metadata=token)), "NOT_FOUND"),
        (lambda: planner.SubmitGoal(pb.SubmitGoalRequest(), metadata=token), "INVALID_ARGUMENT"),
    ):
        with pytest.raises(grpc.RpcError) as caught:
            call()
        assert caught.value.code().name == code


def test_the_sandbox_service_runs_a_command_on_a_snapshot(genesis, channel, token, tmp_path):
    upload = freeze(Home(genesis.home), Settings(), shapes(tmp_path), PYTEST, None)
    PlannerServiceStub(channel).PutBlobs(
        iter([PutBlobsRequest(contents=map(upload.reader(), upload.digests()))]), metadata=token
    )
    request = RunRequest(workspace=upload.workspace, command="cat shapes.py; rm shapes.py; exit 7")
    ran = SandboxServiceStub(channel).Run(request, metadata=token)
    assert (ran.exit_code, ran.output) == (7, BUGGY)
    assert (tmp_path / "shapes.py").exists()


def test_the_python_client_solves_and_applies_in_a_repository_larger_than_one_message(
    genesis, channel, tmp_path
):
    repo = shapes(tmp_path)
    (repo / "large.bin").write_bytes(bytes(range(256)) * 24_000)
    with Client(genesis.home, Settings(model="none")) as client:
        goal = client.wait(client.solve(repo=repo).id)
        assert goal.status == Status.STATUS_VERIFIED
        client.apply(goal.id)
        with pytest.raises(InputError, match="no goal"):
            client.show("zzz")
    assert (repo / "shapes.py").read_text() == FIXED
