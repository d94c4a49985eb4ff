"""The output that `genesis run` kept."""

from collections import deque

from genesis_cluster.base.logs.store import Spool
from genesis_cluster.frontends.dashboard.calls import Area, Document
from genesis_cluster.frontends.dashboard.paging import Cursor, page_of

LINES = 500
LINE_LENGTH = 2000


class Logs(Area):
    def page(self, after: Cursor = "") -> Document:
        runs, following = page_of(lambda token: (Spool(self.client.home).runs(), ""), after)
        return {"runs": runs, "next": following}

    def one(self, id: str, text: str = "") -> Document:
        """The last lines that hold `text`. Not a regular expression, since a bad one could run for ever."""
        spool, wanted = Spool(self.client.home), text.casefold()
        run = self.client.find_log(id)
        lines = (
            (number, line[:LINE_LENGTH]) for number, line in spool.lines(run) if wanted in line.casefold()
        )
        return {"run": run, "lines": list(deque(lines, LINES))}
