import subprocess
import sys

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from starlette.testclient import TestClient

from genesis_cluster.core.models.vllm.plugin.genesis_key import RequireKey
from genesis_cluster.core.models.vllm.server import KEY_CHECK, PLUGIN


def test_a_route_that_vllm_leaves_open_needs_the_key(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "sesame")
    app = Starlette(routes=[Route("/pause", lambda request: Response())])
    app.add_middleware(RequireKey)
    with TestClient(app) as client:
        offers = [{}, {"authorization": "Bearer other"}, {"authorization": "Bearer sesame"}]
        assert [client.get("/pause", headers=each).status_code for each in offers] == [401, 401, 200]


def test_the_check_loads_where_genesis_is_not_installed():
    code = "from {} import {}".format(*KEY_CHECK.split("."))
    assert not subprocess.run([sys.executable, "-SPBc", code], env={"PYTHONPATH": str(PLUGIN)}).returncode
