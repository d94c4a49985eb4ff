"""Arguments as models write them."""

from unittest.mock import MagicMock

import pytest

from genesis_cluster.frontends.mcp.arguments import conformed
from genesis_cluster.frontends.mcp.server import build_server
from genesis_cluster.v1.memory_pb2 import Kind, RecallResponse
from tests.frontends.test_mcp import converse


@pytest.mark.parametrize("compact", [False, True])
def test_loose_arguments_mean_what_strict_ones_do(compact):
    client = MagicMock()
    recall = client.memory.return_value.recall
    recall.return_value = RecallResponse()

    async def conversation(call, tools):
        async def ask(fails=False, **arguments):
            if compact:
                return await call("genesis", fails=fails, action="recall", arguments=arguments)
            return await call("recall", fails=fails, **arguments)

        for tags in (["billing", "tax"], "billing, tax", '["billing", "tax"]', ["billing", None, "tax"]):
            await ask(query=404, tags=tags, kinds="Decisions", since=None, limit="", project=None)
            query, limit, where = recall.call_args.args
            assert (query, limit, where.tags, where.kinds) == (
                "404",
                0,
                ["billing", "tax"],
                [Kind.KIND_DECISION],
            )
            assert not where.HasField("since")
        assert "query" in await ask(query=None, fails=True)
        assert "decision" in await ask(query="x", kinds="rumour", fails=True)

    converse(build_server(client, "shop", compact=compact), conversation)


def test_a_target_is_not_split_at_its_commas():
    schema = {"properties": {"targets": {"type": "array", "items": {"type": "string"}}}}
    assert conformed({"targets": "test_area[1,2]"}, schema) == {"targets": ["test_area[1,2]"]}
