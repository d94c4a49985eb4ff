"""The Prometheus endpoint. Totals are kept here, so an actor's restart does not reset them."""

from collections.abc import Callable, Iterable, Iterator
from threading import Lock
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, start_http_server
from prometheus_client.registry import Collector

from genesis_cluster.base.telemetry.metrics import METRICS, Reading

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)


class Exposition(Collector):
    def __init__(self, gather: Callable[[bool], Iterable[Reading]]) -> None:
        """`gather` takes the readings of all processes, and if it is given True, their gauges too."""
        self._gather = gather
        self._lock = Lock()
        self._series: dict[str, Any] = {}
        for name, metric in METRICS.items():
            kind: Any = {"counter": Counter, "gauge": Gauge, "histogram": Histogram}[metric.kind]
            options = {"buckets": BUCKETS} if kind is Histogram else {}
            labels = [metric.label] if metric.label else []
            self._series[name] = kind(f"genesis_{name}", metric.help, labels, registry=None, **options)
            # A series that first appears at 1 has no increase to show.
            for value in metric.values if metric.label and kind is not Gauge else ():
                self._series[name].labels(value)

    def serve(self, host: str, port: int) -> int:
        registry = CollectorRegistry(auto_describe=False)
        registry.register(self)
        return start_http_server(port, host, registry)[0].server_port

    def update(self, *, gauges: bool = False) -> None:
        for name, label, number in self._gather(gauges):
            metric = METRICS[name]
            series = self._series[name].labels(label) if metric.label else self._series[name]
            getattr(series, {"counter": "inc", "gauge": "set", "histogram": "observe"}[metric.kind])(number)

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            for name, metric in METRICS.items():
                if metric.kind == "gauge" and metric.label:
                    self._series[name].clear()
            self.update(gauges=True)
            families = [family for series in self._series.values() for family in series.collect()]
        for family in families:
            family.samples = [sample for sample in family.samples if not sample.name.endswith("_created")]
            yield family
