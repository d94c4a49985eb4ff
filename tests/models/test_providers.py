import sys
from threading import Event
from types import SimpleNamespace

import pytest

from genesis_cluster.core.models.providers.service import SERVED, Service, service_of
from genesis_cluster.core.models.routing import Breakers, open_model
from genesis_cluster.core.models.servers import api_keys, reach
from genesis_cluster.core.models.spec import parse_spec
from genesis_cluster.internal.model_pb2 import Prompt, Turn


@pytest.mark.parametrize("name", SERVED)
def test_each_provider_is_reached_as_its_file_says(name, stand_in):
    service = service_of(SERVED[name])
    server = stand_in().answers(200, {"data": []})
    endpoint = reach(parse_spec(f"{name}:m"), {service.url_name: server.url})
    assert (endpoint.provider, endpoint.name) == (SERVED[name], "m")
    assert endpoint.base_url.startswith(server.url) and endpoint.context_tokens


def test_one_file_holds_a_providers_variables_credentials_and_protocol(stand_in, monkeypatch):
    async def stream(exchange, http):
        reply = await http.post(f"{exchange.base_url}/say", json={"text": exchange.prompt.turns[-1].text})
        exchange.add(0, reply.json()["said"])
        exchange.finish(0, "stop")

    service = Service(
        "OWN_URL", "", "OWN_KEY", 2000, credentials=lambda key: {"x-own": key}, protocol="anthropic"
    )
    module = SimpleNamespace(SERVICE=service, stream=stream)
    monkeypatch.setitem(sys.modules, "genesis_cluster.core.models.providers.anthropic", module)
    server = stand_in().answers(200, {"said": "hi"})
    environ = {"OWN_URL": server.url, "OWN_KEY": "k"}

    endpoint = reach(parse_spec("anthropic:m"), environ)
    model = open_model([endpoint], api_keys([endpoint.key_name], environ), Breakers(), None)
    assert model.complete(Prompt(turns=[Turn(text="hello")]), Event()).samples[0].text == "hi"
    assert server.bodies[-1] == {"text": "hello"}
    assert [headers["x-own"] for headers in server.headers] == ["k", "k"]
