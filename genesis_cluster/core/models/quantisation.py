"""Weights to llama.cpp's block formats, including Q4_K, which the gguf package reads but cannot write."""

from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quantisation
from numpy.typing import NDArray

Floats = NDArray[np.float32]

Q4_K_BLOCK = 256
"""Eight groups of 32 weights. A weight is its group's step times four bits, less the group's offset."""
_GROUPS, _GROUP = 8, 32
# As many as stay in the processor's cache.
_BLOCKS_AT_ONCE = 512


def quantise(values: Floats, kind: Quantisation) -> NDArray[Any]:
    if kind != Quantisation.Q4_K:
        return gguf.quantize(values, kind)
    blocks = values.reshape(-1, _GROUPS, _GROUP)
    parts = [_q4_k(blocks[at : at + _BLOCKS_AT_ONCE]) for at in range(0, len(blocks), _BLOCKS_AT_ONCE)]
    return np.concatenate(parts).reshape(*values.shape[:-1], -1)


def _q4_k(blocks: Floats) -> NDArray[np.uint8]:
    # With the groups along the last axis, numpy finds their ends several times sooner.
    weights = np.ascontiguousarray(blocks.reshape(-1, _GROUP).T).reshape(_GROUP, -1, _GROUPS)
    offset_unit, offset_bits, offsets = _six_bits(-np.minimum(weights.min(axis=0), 0))
    step_unit, step_bits, steps = _six_bits(np.maximum(weights.max(axis=0) + offsets, 0) / 15)
    weights += offsets
    weights *= _inverse(steps)
    bits = np.rint(weights, out=weights).clip(0, 15, out=weights).astype(np.uint8)
    pairs = bits[..., 0::2] | bits[..., 1::2] << 4
    return np.hstack(
        [
            step_unit.view(np.uint8),
            offset_unit.view(np.uint8),
            step_bits[:, :4] | step_bits[:, 4:] >> 4 << 6,
            offset_bits[:, :4] | offset_bits[:, 4:] >> 4 << 6,
            step_bits[:, 4:] & 15 | offset_bits[:, 4:] << 4,
            pairs.transpose(1, 2, 0).reshape(len(blocks), -1),
        ]
    )


def _six_bits(values: Floats) -> tuple[NDArray[np.float16], NDArray[np.uint8], Floats]:
    """Each row as multiples of a unit of its own: the units, the multiples, and what those come to."""
    unit = (values.max(axis=1, keepdims=True) / 63).astype(np.float16)
    multiples = np.rint(values * _inverse(unit.astype(np.float32))).clip(0, 63)
    return unit, multiples.astype(np.uint8), multiples * unit


def _inverse(values: Floats) -> Floats:
    inverse: Floats = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
    return inverse
