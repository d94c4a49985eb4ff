"""Plain methods as HTTP routes: `Goals.apply(id)` is `POST /api/goals/apply` with `{"id": ...}`."""

import json
import logging
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import asdict
from typing import Any, TypeVar

from anyio import to_thread
from google.protobuf.message import Message
from pydantic import ValidationError, validate_call
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from genesis_cluster.errors import GenesisError, InputError, from_os_error
from genesis_cluster.frontends.cli.output import document_of
from genesis_cluster.frontends.dashboard.context import Context
from genesis_cluster.frontends.dashboard.guard import failure

log = logging.getLogger(__name__)

Method = TypeVar("Method", bound=Callable[..., object])
Document = dict[str, Any]

MAX_BODY_BYTES = 1 << 20
STATUS_BY_EXIT_CODE = {1: 409, 2: 400, 3: 503}


def changes(method: Method) -> Method:
    """It takes POST alone. Every other method takes GET."""
    vars(method)["verb"] = "POST"
    return method


class Area:
    """Each public method of a subclass is a route. Its annotations check the arguments."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.client = context.client

    def routes(self) -> Iterator[Route]:
        for name, method in vars(type(self)).items():
            if not name.startswith("_"):
                endpoint = _endpoint(self.context, validate_call(getattr(self, name)))
                path = f"/api/{type(self).__name__.lower()}/{name}"
                yield Route(path, endpoint, methods=[getattr(method, "verb", "GET")])


def _endpoint(context: Context, method: Callable[..., object]) -> Callable[[Request], Awaitable[Response]]:
    def answer(arguments: Document) -> str:
        context.started.wait()
        return json.dumps(method(**arguments), default=_plain)

    async def endpoint(request: Request) -> Response:
        try:
            text = await to_thread.run_sync(answer, await _arguments(request), abandon_on_cancel=True)
            return Response(text, media_type="application/json")
        except Exception as raised:
            error = _explained(raised, context)
            return failure(STATUS_BY_EXIT_CODE[error.exit_code], error.code, error.message)

    return endpoint


async def _arguments(request: Request) -> Document:
    if request.method != "POST":
        return dict(request.query_params)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise InputError("too_large", f"the request is over {MAX_BODY_BYTES >> 20} MB\nSend less.")
    try:
        arguments = json.loads(body)
        # JSON can spell half a character, and protobuf cannot.
        json.dumps(arguments, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise InputError("bad_request", "the body is not a JSON object in UTF-8\nSend one.")
    return arguments


def _plain(value: Any) -> object:
    return document_of(value) if isinstance(value, Message) else asdict(value)


def _explained(error: Exception, context: Context) -> GenesisError:
    match error:
        case GenesisError(code="node_stopped") if context.start_failure:
            return context.start_failure
        case GenesisError():
            return error
        case ValidationError():
            problem = error.errors()[0]
            return InputError("bad_request", f"{problem['loc'][0]}: {problem['msg']}\nCorrect it.")
        case OSError():
            return from_os_error(error)
    log.error("a call failed", exc_info=error)
    return GenesisError(
        "internal_error",
        f"the dashboard hit a bug: {error!r:.300}\ndaemons/dashboard.log in GENESIS_HOME has the details.",
    )
