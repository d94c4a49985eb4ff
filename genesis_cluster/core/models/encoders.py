"""The embedders and the reranker that run in this process."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import sentencepiece
import tokenizers

from genesis_cluster.core.models.bert import Bert, Floats, cores, on_all_cores, open_session

MOST_TOKENS = 256
MOST_CHARACTERS = 4000
BATCH_TOKENS = 512
MOST_PAIR_TOKENS = 200
# XLM-RoBERTa's vocabulary is SentencePiece's, moved up by one to make room for these.
START, END, UNKNOWN = 0, 2, 3


class MultilingualEncoder:
    """A sentence-transformers model with mean pooling and XLM-RoBERTa's vocabulary."""

    def __init__(self, folder: Path) -> None:
        # The same vocabulary takes six times the memory when it is loaded from tokenizer.json.
        self._pieces = sentencepiece.SentencePieceProcessor(str(folder / "sentencepiece.bpe.model"))
        self._bert = Bert(folder)

    def encode(self, texts: Sequence[str]) -> Floats:
        return unit(np.array(on_all_cores(self._pooled, texts)))

    def _pooled(self, text: str) -> Floats:
        pooled: Floats = self._bert.states([START, *self._ids(text)[: MOST_TOKENS - 2], END]).sum(axis=0)
        return pooled

    def _ids(self, text: str) -> list[int]:
        return [piece + 1 if piece else UNKNOWN for piece in self._pieces.encode(text[:MOST_CHARACTERS])]


class OnnxEncoder:
    """A sentence-transformers model with mean pooling, exported to ONNX."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._session = open_session(folder / "onnx/model.onnx", cores())
        self._truncation = tokenizers.Truncation(MOST_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[str]) -> Floats:
        tokens = [
            self._tokenizer.encode(text[:MOST_CHARACTERS], padding=None, truncation=self._truncation).ids
            for text in texts
        ]
        # Texts of like length share a batch, so that little is spent on padding.
        order = sorted(range(len(texts)), key=lambda index: -len(tokens[index]))
        sums, start = [], 0
        while start < len(order):
            width = len(tokens[order[start]])
            batch = order[start : start + max(1, BATCH_TOKENS // width)]
            ids, mask = np.zeros((2, len(batch), width), np.int64)
            for row, index in enumerate(batch):
                ids[row, : len(tokens[index])], mask[row, : len(tokens[index])] = tokens[index], 1
            feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            states = self._session.run(None, {name: feed[name] for name in self._inputs})[0]
            sums.append(np.einsum("btd,bt->bd", states, mask.astype(np.float32)))
            start += len(batch)
        return unit(np.concatenate(sums)[np.argsort(order)])


class CrossEncoder:
    """A BERT that reads a query and a text together, and gives the log odds that the text answers it."""

    def __init__(self, folder: Path) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self._truncation = tokenizers.Truncation(MOST_PAIR_TOKENS)
        self._bert = Bert(folder, first_only=True)
        self._pooler, self._classifier = (
            [self._bert.tensors[f"{layer}.{part}"].read() for part in ("weight", "bias")]
            for layer in ("pooler.dense", "classifier")
        )

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        return on_all_cores(lambda text: self._score(query, text), texts)

    def word_vectors(self, words: Sequence[str]) -> Floats:
        """Out of context, from the table of tokens alone, which takes no run of the network."""
        tokens = [self._tokenizer.encode(word, add_special_tokens=False).ids or [0] for word in words]
        starts = np.cumsum([0, *map(len, tokens[:-1])])
        return unit(np.add.reduceat(self._bert.token_vectors([*chain(*tokens)]), starts))

    def _score(self, query: str, text: str) -> float:
        tokens = self._tokenizer.encode((query, text), truncation=self._truncation)
        pooled = np.tanh(_dense(self._bert.states(tokens.ids, tokens.type_ids)[0], *self._pooler))
        return float(_dense(pooled, *self._classifier)[0])


def unit(vectors: Floats) -> Floats:
    lengths: Floats = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors / lengths


def _dense(values: Floats, weights: Floats, bias: Floats) -> Floats:
    # Not with `@`, which would wake BLAS's own threads.
    result: Floats = np.einsum("oi,i->o", weights, values) + bias
    return result
