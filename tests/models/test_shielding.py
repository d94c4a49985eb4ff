import json
from contextlib import nullcontext
from threading import Event

import pytest

from genesis_cluster.core.models.embedding import MOST_CHARACTERS, ServedEncoder
from genesis_cluster.internal.model_pb2 import ROLE_ASSISTANT, Prompt
from genesis_cluster.v1.model_pb2 import PROVIDER_EMBEDDED
from tests.models.test_routing import ask, endpoint, model

TOKEN = f"ghp_{'a1B2' * 9}"


def test_no_part_of_a_prompt_takes_a_secret_to_a_server(stand_in):
    server = stand_in().says("ok")
    prompt = Prompt(max_output_tokens=50, tools=[{"name": "t", "description": TOKEN, "schema": "{}"}])
    prompt.turns.add(text=f"use {TOKEN}")
    arguments = json.dumps({"code": 'password = "Tr0ub4dor"'})
    prompt.turns.add(role=ROLE_ASSISTANT, calls=[{"id": "1", "name": "t", "arguments": arguments}])
    prompt.turns.add(results=[{"call_id": "1", "text": f"{TOKEN}, id k3Jd9Xq2LmZp7Rt5Vb8Nc1Hy4Wf6"}])
    for _ in range(2):
        model(endpoint(server.url)).complete(prompt, Event())
    sent = json.dumps(server.bodies[0])
    assert sent.count("REDACTED_") == 4 and TOKEN not in sent and "Tr0ub4dor" not in sent
    assert "k3Jd9Xq2LmZp7Rt5Vb8Nc1Hy4Wf6" in sent and server.bodies[0] == server.bodies[1]


def test_each_endpoint_of_a_failover_is_treated_as_what_it_is(stand_in):
    own, hosted = stand_in().refuses(400), stand_in().says("ok")
    endpoints = endpoint("", PROVIDER_EMBEDDED), endpoint(hosted.url)
    ask(model(*endpoints, engine_for=lambda *_: nullcontext((own.url, "key"))), text=TOKEN)
    assert TOKEN in str(own.bodies) and hosted.bodies and TOKEN not in str(hosted.bodies)


def test_a_model_is_shown_the_password_that_it_made_up(stand_in):
    server = stand_in().says('password = "Tr0ub4dor"')
    hosted = model(endpoint(server.url))
    ask(hosted, text=ask(hosted).samples[0].text)
    assert "Tr0ub4dor" in str(server.bodies[1])


@pytest.mark.parametrize("before", [0, MOST_CHARACTERS // 2 - 10])
def test_a_hosted_embedder_is_sent_no_secret_nor_half_of_one(stand_in, before):
    server = stand_in().answers(200, {"data": [{"index": 0, "embedding": [1.0]}]})
    ServedEncoder("m", server.url, "").encode(["a " * before + TOKEN])
    assert "a1B2" not in str(server.bodies)
