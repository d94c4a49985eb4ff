"""One JSON object a line, on stderr. Ray brings every actor's lines to the node's log."""

import json
import logging
from datetime import UTC, datetime

from genesis_cluster.base.telemetry.traces import trace_id, traceparent


class JsonLines(logging.Formatter):
    def __init__(self, component: str) -> None:
        super().__init__()
        self._component = component

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "component": self._component,
            "logger": record.name,
            "message": record.getMessage(),
            "trace_id": trace_id(traceparent()),
            "exception": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in line.items() if value})


def log_as_json(component: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines(component))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("genesis_cluster").setLevel(logging.INFO)
