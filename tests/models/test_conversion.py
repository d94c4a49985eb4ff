"""What the converter says of a model. `test_engine` runs what it wrote."""

import json
import struct

import gguf
import numpy as np
import pytest

from genesis_cluster.core.models.conversion import _LLAMA_3_WORDS, convert
from genesis_cluster.core.models.quantisation import quantise
from genesis_cluster.errors import EnvironmentFault

CONFIG = {
    "model_type": "smollm3",
    "no_rope_layers": [1, 1, 1, 0],
    "num_hidden_layers": 4,
    "num_attention_heads": 2,
    "hidden_size": 4,
    "intermediate_size": 8,
    "max_position_embeddings": 64,
    "rms_norm_eps": 1e-6,
    "vocab_size": 3,
}


def converted(folder, words=_LLAMA_3_WORDS, **config):
    steps = [{"type": "Split", "pattern": {"Regex": words}}, {"type": "ByteLevel"}]
    tokenizer = {
        "model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
    }
    header = json.dumps(
        {"model.norm.weight": {"dtype": "F32", "shape": [4], "data_offsets": [0, 16]}}
    ).encode()
    (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(16))
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    convert(folder, folder / "model.gguf")
    return {name: field.contents() for name, field in gguf.GGUFReader(folder / "model.gguf").fields.items()}


def test_smollm3_keeps_its_architecture_and_gets_no_opening_token(tmp_path):
    fields = converted(tmp_path)
    assert (fields["general.architecture"], fields["smollm3.block_count"]) == ("smollm3", 4)
    assert (fields["tokenizer.ggml.pre"], fields["tokenizer.ggml.add_bos_token"]) == ("llama-bpe", False)


@pytest.mark.parametrize(
    ("difference", "cause"),
    [({"no_rope_layers": [1, 0, 1, 0]}, "every fourth"), ({"words": r"\w+"}, "tokenizer")],
)
def test_what_the_engine_would_run_wrongly_is_refused(tmp_path, difference, cause):
    with pytest.raises(EnvironmentFault, match=cause):
        converted(tmp_path, **difference)


def test_q4_k_reads_back_closer_to_the_weights_than_q4_0():
    weights = np.random.default_rng(0).standard_normal((8, 512), np.float32)
    weights[0], weights[1] = 0, abs(weights[1])
    four_k, four_0 = (
        gguf.dequantize(quantise(weights, kind), kind) - weights
        for kind in (gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q4_0)
    )
    assert not four_k[0].any() and four_k.std() < four_0.std()
