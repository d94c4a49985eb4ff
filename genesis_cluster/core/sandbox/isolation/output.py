"""A command's output, kept in constant memory."""


class Output:
    """The head and the tail of a stream, within `limit` bytes."""

    def __init__(self, limit: int) -> None:
        self.total = 0
        self._limit = limit
        self._kept = bytearray()

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        self._kept += chunk
        if (excess := len(self._kept) - self._limit) > 0:
            del self._kept[self._limit // 2 : self._limit // 2 + excess]

    def text(self) -> str:
        kept = self._kept
        if self.total > self._limit:
            marker = f"\n[... cut from {self.total} bytes ...]\n".encode()
            half = max(0, self._limit - len(marker)) // 2
            kept = kept[:half] + marker + kept[len(kept) - half :]
        return kept.decode(errors="replace")
