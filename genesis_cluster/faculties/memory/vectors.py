"""Exact search over one project's vectors, at a byte a dimension."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# Components of a unit vector beyond a half are clipped. A similarity is then off by about 0.002.
SCALE = 254

Mask = NDArray[np.bool_]
Rows = NDArray[np.int64]
Scores = NDArray[np.float32]


def pack(vectors: NDArray[np.float32]) -> list[bytes]:
    return [row.tobytes() for row in np.clip(np.rint(vectors * SCALE), -127, 127).astype(np.int8)]


def _unpack(vectors: bytes, dimensions: int) -> NDArray[np.float32]:
    return np.frombuffer(vectors, np.int8).reshape(-1, dimensions).astype(np.float32)


class VectorIndex:
    def __init__(self, dimensions: int) -> None:
        import faiss

        self.dimensions = dimensions
        kind = faiss.ScalarQuantizer.QT_8bit_direct_signed
        self._index = faiss.IndexScalarQuantizer(dimensions, kind, faiss.METRIC_INNER_PRODUCT)

    def extend(self, vectors: Sequence[bytes]) -> None:
        """One for each new row. A row without a fitting vector resembles nothing."""
        blank = bytes(self.dimensions)
        joined = b"".join(vector if len(vector) == self.dimensions else blank for vector in vectors)
        # FAISS keeps each signed byte offset by 128.
        self._index.add_sa_codes((np.frombuffer(joined, np.uint8) ^ 0x80).reshape(-1, self.dimensions))

    def nearest(self, query: bytes, limit: int, among: Mask | None) -> Rows:
        import faiss

        parameters = None
        if among is not None:
            bits = np.packbits(among, bitorder="little")
            parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))  # type: ignore[call-arg, arg-type]
        faiss.omp_set_num_threads(1)
        rows: Rows = self._index.search(_unpack(query, self.dimensions), limit, params=parameters)[1][0]
        return rows[rows >= 0]

    def similarities(self, query: bytes, rows: Rows) -> Scores:
        vectors = self._index.reconstruct_batch(rows)
        scores: Scores = np.einsum("rd,d->r", vectors, _unpack(query, self.dimensions)[0]) / SCALE**2
        return scores
