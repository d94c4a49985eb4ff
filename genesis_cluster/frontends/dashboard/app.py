"""The page, its files and its calls, behind the guard."""

from starlette.applications import Starlette
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from genesis_cluster.frontends.dashboard.api.actions import Actions
from genesis_cluster.frontends.dashboard.api.goals import Goals
from genesis_cluster.frontends.dashboard.api.learning import Learning
from genesis_cluster.frontends.dashboard.api.logs import Logs
from genesis_cluster.frontends.dashboard.api.memory import Memory
from genesis_cluster.frontends.dashboard.api.mind import Mind
from genesis_cluster.frontends.dashboard.api.models import Models
from genesis_cluster.frontends.dashboard.api.system import System
from genesis_cluster.frontends.dashboard.context import Context
from genesis_cluster.frontends.dashboard.guard import STATIC, Guard, page

AREAS = (Goals, Actions, Memory, Logs, Learning, Mind, System, Models)


def build_app(context: Context) -> ASGIApp:
    calls = [route for area in AREAS for route in area(context).routes()]
    routes = [Route("/", lambda request: page()), Mount("/static", StaticFiles(directory=STATIC)), *calls]
    return Guard(Starlette(routes=routes), context.client.token().strip())
