"""Spans, carried from process to process as W3C `traceparent` strings.

OpenTelemetry's SDK is loaded only if there is somewhere to send them. Without it a trace still has an id,
which the logs carry.
"""

import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, ParamSpec, TypeVar

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import TracerProvider

P = ParamSpec("P")
T = TypeVar("T")

ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")

_current = ContextVar("traceparent", default="")
_provider: "TracerProvider | None" = None


def export_spans(component: str) -> None:
    """If the standard OTEL_* variables name an endpoint."""
    global _provider
    if any(map(os.environ.get, ENDPOINTS)):
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        name = os.environ.get("OTEL_SERVICE_NAME", "genesis")
        _provider = TracerProvider(resource=Resource.create({"service.name": f"{name}-{component}"}))
        _provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), schedule_delay_millis=1000))


def traceparent() -> str:
    return _current.get()


def trace_id(parent: str) -> str:
    return parent[3:35]


@contextmanager
def within(parent: str) -> Iterator[None]:
    token = _current.set(parent)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def span(name: str, parent: str | None = None, **attributes: str) -> Iterator[None]:
    """A child of `parent`, by default of the current span. Without a valid one, it begins a trace."""
    parent = _current.get() if parent is None else parent
    parent = parent if _TRACEPARENT.fullmatch(parent) else ""
    if _provider is None:
        with within(parent or f"00-{secrets.token_hex(16)}-{secrets.token_hex(8)}-01"):
            yield
        return
    from opentelemetry.trace import StatusCode
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    context = TraceContextTextMapPropagator().extract({"traceparent": parent})
    started = _provider.get_tracer("genesis").start_span(name, context, attributes=attributes)
    own = started.get_span_context()
    try:
        with within(f"00-{own.trace_id:032x}-{own.span_id:016x}-{own.trace_flags:02x}"):
            yield
    except Exception as error:
        # Its message may quote a user's files or tests, so only its kind leaves the cluster.
        started.set_status(StatusCode.ERROR, type(error).__name__)
        raise
    finally:
        started.end()


def carried(function: Callable[P, T]) -> Callable[P, T]:
    """The function, set to run within the current span on whichever thread calls it."""
    parent = _current.get()

    def call(*arguments: P.args, **named: P.kwargs) -> T:
        with within(parent):
            return function(*arguments, **named)

    return call
