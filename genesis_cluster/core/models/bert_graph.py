"""The layers of a BERT or XLM-RoBERTa network as an ONNX graph, with weights of a byte each."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from genesis_cluster.core.models.safetensors import Tensor
from genesis_cluster.internal.onnx_pb2 import OnnxModel

INPUT = "embeddings"
_RUNTIME = "com.microsoft"
_ELEMENT_TYPES = {"float32": 1, "int8": 3, "int64": 7}
# Processors without VNNI add pairs of products in 16 bits, which larger weights would overflow.
_LARGEST_WEIGHT = 64


def bert_graph(config: Mapping[str, Any], tensors: Mapping[str, Tensor], *, first_only: bool) -> bytes:
    """From one text's summed embeddings to its tokens' last states, or with `first_only`, its first's."""
    graph = _Graph(tensors, config["layer_norm_eps"])
    states = graph.node(
        "LayerNormalization", INPUT, *graph.pair("embeddings.LayerNorm"), epsilon=graph.epsilon
    )
    for number in range(layers := config["num_hidden_layers"]):
        layer = f"encoder.layer.{number}"
        keys, values = (graph.dense(f"{layer}.attention.self.{name}", states) for name in ("key", "value"))
        if first_only and number == layers - 1:
            states = graph.node("Gather", states, graph.constant(np.zeros(1, np.int64)), axis=1)
        queries = graph.dense(f"{layer}.attention.self.query", states)
        heads = config["num_attention_heads"]
        attended = graph.node("MultiHeadAttention", queries, keys, values, domain=_RUNTIME, num_heads=heads)
        states = graph.residual(f"{layer}.attention.output", attended, states)
        widened = graph.node("Gelu", graph.dense(f"{layer}.intermediate.dense", states), domain=_RUNTIME)
        states = graph.residual(f"{layer}.output", widened, states)
    return graph.finish(states)


class _Graph:
    """Each method that adds a value returns its name."""

    def __init__(self, tensors: Mapping[str, Tensor], epsilon: float) -> None:
        self.epsilon = epsilon
        self._tensors = tensors
        self._model = OnnxModel(ir_version=8)
        self._graph = self._model.graph

    def constant(self, values: np.ndarray) -> str:
        name, kind = f"constant {len(self._graph.constants)}", _ELEMENT_TYPES[values.dtype.name]
        self._graph.constants.add(name=name, shape=values.shape, element_type=kind, content=values.tobytes())
        return name

    def pair(self, name: str) -> list[str]:
        return [self.constant(self._tensors[f"{name}.{part}"].read()) for part in ("weight", "bias")]

    def node(self, operator: str, *inputs: str, domain: str = "", **attributes: float) -> str:
        name = f"value {len(self._graph.nodes)}"
        node = self._graph.nodes.add(operator=operator, domain=domain, inputs=inputs, outputs=[name])
        for key, value in attributes.items():
            if isinstance(value, int):
                node.attributes.add(name=key, type=2, integer=value)
            else:
                node.attributes.add(name=key, type=1, real=value)
        return name

    def dense(self, name: str, values: str) -> str:
        weights, bias = self._tensors[f"{name}.weight"].read().T, self._tensors[f"{name}.bias"].read()
        scales = np.maximum(np.abs(weights).max(axis=0), 1e-12) / _LARGEST_WEIGHT
        rounded = np.rint(weights / scales).astype(np.int8)
        constants = self.constant(rounded), self.constant(scales), "", self.constant(bias)
        return self.node("DynamicQuantizeMatMul", values, *constants, domain=_RUNTIME)

    def residual(self, name: str, values: str, skipped: str) -> str:
        inputs = self.dense(f"{name}.dense", values), skipped, *self.pair(f"{name}.LayerNorm")
        return self.node("SkipLayerNormalization", *inputs, domain=_RUNTIME, epsilon=self.epsilon)

    def finish(self, output: str) -> bytes:
        self._graph.name = "bert"
        for values, name in ((self._graph.inputs, INPUT), (self._graph.outputs, output)):
            values.add(name=name).type.tensor.element_type = _ELEMENT_TYPES["float32"]
        self._model.operator_sets.add(domain="", version=17)
        self._model.operator_sets.add(domain=_RUNTIME, version=1)
        return self._model.SerializeToString()
