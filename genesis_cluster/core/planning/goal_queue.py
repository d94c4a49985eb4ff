"""Which goal runs next: projects take turns, and within one the oldest goes first."""

from collections import OrderedDict, deque
from collections.abc import Callable
from threading import Lock, Thread, current_thread


class GoalQueue:
    def __init__(self, name: str, places: Callable[[], int]) -> None:
        """`places` says how many may run at once. When that grows, call `fill`."""
        self._name = name
        self._places = places
        self._lock = Lock()
        self._lines: OrderedDict[str, deque[Callable[[], None]]] = OrderedDict()
        self._running: set[Thread] = set()
        self._closed = False

    def add(self, project: str, work: Callable[[], None]) -> None:
        with self._lock:
            self._lines.setdefault(project, deque()).append(work)
        self.fill()

    def fill(self) -> None:
        with self._lock:
            while self._lines and not self._closed and len(self._running) < self._places():
                project, line = self._lines.popitem(last=False)
                thread = Thread(target=self._run, args=[line.popleft()], name=self._name)
                if line:
                    self._lines[project] = line
                self._running.add(thread)
                thread.start()

    def close(self) -> None:
        """Wait for what is running, and start nothing more."""
        with self._lock:
            self._closed, running = True, list(self._running)
        for thread in running:
            thread.join()

    def _run(self, work: Callable[[], None]) -> None:
        try:
            work()
        finally:
            with self._lock:
                self._running.remove(current_thread())
            self.fill()
