"""Calls without a token: reflection, health and refusals. They have a few threads of their own.

Such a caller can hold a thread by saying nothing, or by reading nothing. So when too many are open the oldest
is cancelled: a probe, which takes a millisecond, gets through however many others wait.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock
from typing import Any, NoReturn

import grpc

MOST_OPEN = 16
# For the calls that are refused, or that are about to cancel another.
SPARE_THREADS = 8

Handler = Any


class AnonymousCalls:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(MOST_OPEN + SPARE_THREADS, "anonymous")
        self._open: list[grpc.ServicerContext] = []
        self._lock = Lock()

    def refusing(self, abort: Callable[[grpc.ServicerContext], NoReturn]) -> Handler:
        """As a streaming handler, it answers without reading the request."""
        return grpc.stream_stream_rpc_method_handler(self._apart(lambda requests, context: abort(context)))

    def serving(self, handler: Handler) -> Handler:
        """Each becomes a streaming handler, since gRPC would wait for a single request out of sight."""
        codecs = handler.request_deserializer, handler.response_serializer

        def answer(requests: Iterator[Any], context: grpc.ServicerContext, *send: Any) -> Any:
            with self._counted(context):
                if (request := next(requests, None)) is None:
                    context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call has no request")
                return (handler.unary_unary or handler.unary_stream)(request, context, *send)

        def converse(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
            with self._counted(context):
                yield from handler.stream_stream(requests, context)

        if handler.stream_stream:
            return grpc.stream_stream_rpc_method_handler(self._apart(converse), *codecs)
        if handler.unary_unary:
            return grpc.stream_unary_rpc_method_handler(self._apart(answer), *codecs)
        # A watch on health sends through a callback, and holds no thread once it has its first answer.
        vars(answer)["experimental_non_blocking"] = True
        return grpc.stream_stream_rpc_method_handler(self._apart(answer), *codecs)

    def _apart(self, behaviour: Callable[..., Any]) -> Callable[..., Any]:
        vars(behaviour)["experimental_thread_pool"] = self._threads
        return behaviour

    @contextmanager
    def _counted(self, context: grpc.ServicerContext) -> Iterator[None]:
        with self._lock:
            self._open.append(context)
            oldest = self._open.pop(0) if len(self._open) > MOST_OPEN else None
        if oldest:
            oldest.cancel()
        try:
            yield
        finally:
            with self._lock:
                if context in self._open:
                    self._open.remove(context)
