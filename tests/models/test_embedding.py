import json

import pytest

from genesis_cluster.core.models.embedding import ServedEncoder
from genesis_cluster.errors import EnvironmentFault


def test_a_text_that_a_server_finds_too_long_is_cut_and_does_not_hold_up_its_batch(stand_in):
    def embeddings(handler):
        texts = server.bodies[-1]["input"]
        data = [{"index": n, "embedding": [len(text), 1]} for n, text in enumerate(texts)]
        status = 400 if max(map(len, texts)) > 1200 else 200
        handler.send(status, "application/json", json.dumps({"data": data}))

    server = stand_in()
    server.replies.append(embeddings)
    vectors = ServedEncoder("small", server.url, "").encode(["a" * 1100, "b" * 9000, "c"])
    assert [round(length / one) for length, one in vectors] == [1100, 1000, 1]


def test_a_server_that_refuses_everything_is_not_asked_for_each_text(stand_in):
    server = stand_in().refuses(400, "not an embedder")
    with pytest.raises(EnvironmentFault, match="answered 400"):
        ServedEncoder("small", server.url, "").encode(["x" * 4000] * 200)
    assert len(server.bodies) <= 11
