"""Safetensors of the Llama and SmolLM3 architectures to GGUF, without torch."""

import json
import math
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Quantisation
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from genesis_cluster.core.models.quantisation import Q4_K_BLOCK, quantise
from genesis_cluster.core.models.safetensors import Tensor, list_tensors
from genesis_cluster.errors import EnvironmentFault

Json = dict[str, Any]

_ARCHITECTURES = {"llama": gguf.MODEL_ARCH.LLAMA, "smollm3": gguf.MODEL_ARCH.SMOLLM3}
# llama.cpp leaves the rotary embedding out of every such layer of SmolLM3, whatever the file says.
_UNROTATED_EVERY = 4
_LLAMA_3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# llama.cpp's names for the ways of splitting text before byte-pair merges, by their steps.
_PRE_TOKENIZERS = {
    ("Digits", "ByteLevel"): "smollm",
    ("ByteLevel",): "gpt-2",
    (_LLAMA_3_WORDS, "ByteLevel"): "llama-bpe",
}
# Smaller models lose too much at four bits, and are quick enough at eight.
_FOUR_BIT_PARAMETERS = 1e9


def check_convertible(folder: Path) -> None:
    """Needs only the folder's JSON files."""
    with _refusing(folder):
        _read_descriptions(folder)


def convert(folder: Path, target: Path) -> None:
    with _refusing(folder):
        config, tokenizer = _read_descriptions(folder)
    with _refusing(folder), closing(gguf.GGUFWriter(target, config["model_type"])) as writer:
        _describe_network(writer, config)
        _describe_vocabulary(writer, folder, config, tokenizer)
        tensors = list(list_tensors(folder))
        large = sum(math.prod(tensor.shape) for tensor in tensors) > _FOUR_BIT_PARAMETERS
        names = gguf.get_tensor_name_map(_ARCHITECTURES[config["model_type"]], config["num_hidden_layers"])
        for tensor in tensors:
            name = names.get_name(tensor.name, try_suffixes=(".weight", ".bias"))
            if name is None:
                raise ValueError(f"its tensor {tensor.name} is unknown")
            kind = _quantisation(tensor, large)
            size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
            writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        console = Console(stderr=True)
        for tensor in track(tensors, "converting", console=console, disable=not sys.stderr.isatty()):
            values = _interleave_rotary(tensor.name, tensor.read(), config)
            writer.write_tensor_data(quantise(values, _quantisation(tensor, large)))


@contextmanager
def _refusing(folder: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, FileNotFoundError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise EnvironmentFault(
            "model_unsupported",
            f"the model in {folder} cannot be converted: {reason}\n"
            "Name a GGUF build of it, or serve it with Ollama or vLLM.",
        ) from None


def _read_descriptions(folder: Path) -> tuple[Json, Json]:
    config = json.loads((folder / "config.json").read_bytes())
    if config["model_type"] not in _ARCHITECTURES:
        raise ValueError(f"its architecture is {config['model_type']}, not {' or '.join(_ARCHITECTURES)}")
    rotated = config.get("no_rope_layers") or []
    if any(bool(each) != bool(layer % _UNROTATED_EVERY) for layer, each in enumerate(rotated, 1)):
        raise ValueError("other layers than every fourth lack a rotary embedding")
    if _rope(config).get("rope_type", "default") != "default" or "factor" in _rope(config):
        raise ValueError("it scales its rotary embeddings")
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    if tokenizer["model"]["type"] != "BPE" or _pre_tokenizer_steps(tokenizer) not in _PRE_TOKENIZERS:
        raise ValueError("its tokenizer is not of GPT-2's, SmolLM's or Llama 3's kind")
    return config, tokenizer


def _rope(config: Json) -> Json:
    return config.get("rope_parameters") or config.get("rope_scaling") or {}


def _pre_tokenizer_steps(tokenizer: Json) -> tuple[str, ...]:
    whole = tokenizer.get("pre_tokenizer") or {}
    steps = whole.get("pretokenizers", [whole])
    return tuple(step.get("pattern", {}).get("Regex") or step.get("type") for step in steps)


def _key_value_heads(config: Json) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _describe_network(writer: gguf.GGUFWriter, config: Json) -> None:
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_value_heads(config))
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base((config | _rope(config)).get("rope_theta", 10_000))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_vocabulary(writer: gguf.GGUFWriter, folder: Path, config: Json, tokenizer: Json) -> None:
    entries = [(f"[PAD{index}]", gguf.TokenType.UNUSED) for index in range(config["vocab_size"])]
    for text, index in tokenizer["model"]["vocab"].items():
        entries[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer.get("added_tokens", []):
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        entries[added["id"]] = added["content"], kind
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(_PRE_TOKENIZERS[_pre_tokenizer_steps(tokenizer)])
    writer.add_token_list([text for text, _ in entries])
    writer.add_token_types([kind for _, kind in entries])
    # The merges, the special tokens and the chat template.
    special = gguf.SpecialVocab(folder, load_merges=True)
    # Unless told, llama.cpp opens every text of Llama 3's kind with a token that SmolLM3 never saw there.
    special.add_special_token.setdefault("bos", False)
    special.add_to_gguf(writer, quiet=True)


def _quantisation(tensor: Tensor, large: bool) -> Quantisation:
    if len(tensor.shape) == 1 or tensor.shape[-1] % 32:
        return Quantisation.F32
    if not large or ".layers." not in tensor.name:
        return Quantisation.Q8_0
    # Of the same size, Q4_K is both closer to the weights and quicker to multiply.
    return Quantisation.Q4_0 if tensor.shape[-1] % Q4_K_BLOCK else Quantisation.Q4_K


def _interleave_rotary(name: str, values: NDArray[np.float32], config: Json) -> NDArray[np.float32]:
    """Transformers rotates the two halves of each head against each other; llama.cpp, neighbours."""
    if ".q_proj." not in name and ".k_proj." not in name:
        return values
    heads = config["num_attention_heads"] if ".q_proj." in name else _key_value_heads(config)
    return values.reshape(heads, 2, -1, *values.shape[1:]).swapaxes(1, 2).reshape(values.shape)
