"""What every call passes through: the token check on the way in, and error translation on the way out."""

import hmac
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NoReturn

import grpc

from genesis_cluster.base.callers import OWNER
from genesis_cluster.base.telemetry import traces
from genesis_cluster.errors import (
    PERMISSION_DENIED,
    GenesisError,
    InputError,
    TransientFault,
    from_bug,
    from_os_error,
)
from genesis_cluster.node.access.named_tokens import NamedTokens
from genesis_cluster.node.access.roles import bad_token
from genesis_cluster.node.rpc.anonymous import AnonymousCalls
from genesis_cluster.node.rpc.call import Call
from genesis_cluster.node.rpc.wire import FAULT_KEY

log = logging.getLogger(__name__)

PACKAGE = "/genesis_cluster.v1."
# Probes and tools read these without a token. They say nothing about the instance.
OPEN_SERVICES = ("/grpc.health.", "/grpc.reflection.")
# Looking at a node does not keep it awake, or from dreaming.
PASSIVE_METHODS = (
    "/genesis_cluster.v1.NodeService/GetStatus",
    "/genesis_cluster.v1.MindService/GetMind",
    "/genesis_cluster.v1.MindService/GetErrands",
    "/genesis_cluster.v1.PlannerService/ListGoals",
    "/genesis_cluster.v1.PlannerService/GetGoal",
    "/genesis_cluster.v1.PeerService/ListPeerEvents",
    "/genesis_cluster.v1.TrustService/ListActions",
    "/genesis_cluster.v1.TrustService/GetAction",
)
# gRPC drops trailing metadata above 8 KB, and the message travels twice, once percent-encoded.
MAX_MESSAGE_BYTES = 1500

NAMED_THINGS = (
    "goal",
    "memory",
    "schema",
    "experiment",
    "variant",
    "peer",
    "action",
    "tool",
    "chat",
    "project",
    "watch",
    "token",
)
STATUS_BY_CODE = {
    **{f"unknown_{noun}": grpc.StatusCode.NOT_FOUND for noun in NAMED_THINGS},
    "bad_token": grpc.StatusCode.UNAUTHENTICATED,
    PERMISSION_DENIED: grpc.StatusCode.PERMISSION_DENIED,
    "disk_full": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "queue_full": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "too_many_watchers": grpc.StatusCode.RESOURCE_EXHAUSTED,
    "internal_error": grpc.StatusCode.INTERNAL,
}
STATUS_BY_CLASS = {InputError: grpc.StatusCode.INVALID_ARGUMENT, TransientFault: grpc.StatusCode.UNAVAILABLE}

Handler = Any
Behaviour = Callable[[Any, Any], Any]


class Guard(grpc.ServerInterceptor):
    def __init__(self, token: str, named: NamedTokens | None = None) -> None:
        """`token` is the owner's."""
        self._expected = f"Bearer {token}".encode()
        self._named = named
        self._anonymous = AnonymousCalls()
        self.last_call = time.monotonic()

    def intercept_service(self, continuation: Callable[[Any], Handler], handler_call_details: Any) -> Handler:
        method = handler_call_details.method
        handler = continuation(handler_call_details)
        if handler is None:
            return None
        if method.startswith(OPEN_SERVICES):
            return self._anonymous.serving(handler)
        metadata = dict(handler_call_details.invocation_metadata)
        behaviour = handler.unary_unary or handler.unary_stream or handler.stream_unary
        try:
            behaviour = self._admitted(behaviour, handler, method, metadata.get("authorization", ""))
        except GenesisError as error:
            return self._anonymous.refusing(partial(_abort, error=error))
        if method not in PASSIVE_METHODS:
            self.last_call = time.monotonic()
        return _translating(handler, behaviour, method, metadata.get("traceparent", ""))

    def _admitted(self, behaviour: Behaviour, handler: Handler, method: str, offered: str) -> Behaviour:
        if hmac.compare_digest(offered.encode(), self._expected):
            return lambda request, context: behaviour(request, Call(context, OWNER))
        if not (named := self._named) or not offered.startswith("Bearer "):
            raise bad_token()
        secret, method = offered.removeprefix("Bearer "), method.removeprefix(PACKAGE)
        token = named.admit(secret, method)

        def answer(request: Any, context: grpc.ServicerContext) -> Any:
            call = Call(context, token.name, lambda: named.is_valid(secret))
            request = call.until_revoked(request) if handler.request_streaming else request
            response = named.answer(secret, method, call.is_local, request, lambda it: behaviour(it, call))
            if handler.response_streaming:
                return call.until_revoked(response)
            # A command's output may come long after its request. But an admin may revoke their own token.
            if method != "NodeService/RevokeToken":
                call.refuse_if_revoked()
            return response

        return answer


def _translating(handler: Handler, behaviour: Behaviour, method: str, parent: str) -> Handler:
    """Streams have no spans: they poll for as long as a goal runs, and that has its own."""

    def answer(request: object, context: grpc.ServicerContext) -> object:
        with traces.span(method.removeprefix("/"), parent), _statuses(context):
            return behaviour(request, context)

    def stream(request: object, context: grpc.ServicerContext) -> Iterator[object]:
        with _statuses(context):
            yield from behaviour(request, context)

    if handler.response_streaming:
        return handler._replace(unary_stream=stream)
    return handler._replace(**{"stream_unary" if handler.request_streaming else "unary_unary": answer})


@contextmanager
def _statuses(context: grpc.ServicerContext) -> Iterator[None]:
    try:
        yield
    except GenesisError as error:
        _abort(context, error)
    except OSError as error:
        _abort(context, from_os_error(error))
    except Exception as error:
        if context.is_active():
            log.exception("a call failed")
        _abort(context, from_bug(error))


def _abort(context: grpc.ServicerContext, error: GenesisError) -> NoReturn:
    fault = error.to_fault()
    fault.message = fault.message.encode()[:MAX_MESSAGE_BYTES].decode(errors="ignore")
    context.set_trailing_metadata(((FAULT_KEY, fault.SerializeToString()),))
    by_class = STATUS_BY_CLASS.get(type(error), grpc.StatusCode.FAILED_PRECONDITION)
    context.abort(STATUS_BY_CODE.get(error.code, by_class), fault.message)
