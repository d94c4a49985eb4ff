"""Calls without a token cannot take the node's threads."""

import threading
from contextlib import ExitStack

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from genesis_cluster.node.rpc.anonymous import MOST_OPEN, SPARE_THREADS
from tests.access.team import THREADS
from tests.instance import eventually

SERVING = health_pb2.HealthCheckResponse.SERVING


@pytest.mark.parametrize(
    "method",
    [
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
        "/grpc.health.v1.Health/Check",
        "/grpc.health.v1.Health/Watch",
        "/genesis_cluster.v1.PlannerService/PutBlobs",
    ],
)
def test_more_silent_calls_than_there_are_threads_keep_no_one_out(team, method):
    silence = threading.Event()
    with ExitStack() as opened:
        opened.callback(silence.set)
        calls = [team.channel.stream_stream(method)(iter(silence.wait, True)) for _ in range(THREADS + 1)]
        for call in calls:
            opened.callback(call.cancel)
        eventually(lambda: sum(not call.done() for call in calls) <= MOST_OPEN)
        assert team.owner.call("NodeService/GetStatus").running
        assert (
            health_pb2_grpc.HealthStub(team.channel).Check(health_pb2.HealthCheckRequest()).status == SERVING
        )
        assert (
            "genesis_cluster.v1.NodeService" in ProtoReflectionDescriptorDatabase(team.channel).get_services()
        )


def test_watches_on_health_hold_no_thread_and_stay_open(team):
    health, watches = health_pb2_grpc.HealthStub(team.channel), []
    for _ in range(2 * (MOST_OPEN + SPARE_THREADS)):
        watches.append(health.Watch(health_pb2.HealthCheckRequest()))
        assert next(watches[-1]).status == SERVING
    assert all(watch.cancel() for watch in watches)
    with pytest.raises(grpc.RpcError) as caught:
        health.Check(health_pb2.HealthCheckRequest(service="absent"))
    assert caught.value.code() == grpc.StatusCode.NOT_FOUND
