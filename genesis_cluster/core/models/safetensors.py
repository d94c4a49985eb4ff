"""Reads weights from safetensors files. The format's own reader cannot hand bfloat16 to numpy."""

import json
import os
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_STORED_AS = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


@dataclass(frozen=True)
class Tensor:
    name: str
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def read(self) -> NDArray[np.float32]:
        return self._widened(np.memmap(self.file, _STORED_AS[self.dtype], "r", self.offset, self.shape))

    def read_rows(self, rows: Sequence[int]) -> NDArray[np.float32]:
        """Not through a map, whose pages and their neighbours would count as this process's memory."""
        size = self.shape[1] * np.dtype(_STORED_AS[self.dtype]).itemsize
        stored = b"".join(os.pread(self._descriptor, size, self.offset + row * size) for row in rows)
        return self._widened(np.frombuffer(stored, _STORED_AS[self.dtype]).reshape(len(rows), self.shape[1]))

    @cached_property
    def _descriptor(self) -> int:
        """It stays open, so a model that is in use outlives the cleaning of its cache."""
        descriptor = os.open(self.file, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        return descriptor

    def _widened(self, stored: np.ndarray) -> NDArray[np.float32]:
        if self.dtype == "BF16":
            return (np.array(stored, np.uint32) << 16).view(np.float32)
        return np.array(stored, np.float32)


def list_tensors(folder: Path) -> Iterator[Tensor]:
    for file in sorted(folder.glob("*.safetensors")):
        with file.open("rb") as stream:
            length = int.from_bytes(stream.read(8), "little")
            if length > file.stat().st_size:
                raise ValueError(f"{file.name} is damaged")
            header = json.loads(stream.read(length))
        for name, entry in header.items():
            if name.endswith((".weight", ".bias")):
                if entry["dtype"] not in _STORED_AS:
                    raise ValueError(f"its weights are {entry['dtype']}")
                offset = 8 + length + entry["data_offsets"][0]
                yield Tensor(name, file, offset, entry["dtype"], tuple(entry["shape"]))
