"""Turning texts into unit vectors, with an ONNX model in this process or with a server."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import psutil

from genesis_cluster.base.secrets.privacy import redact
from genesis_cluster.core.models.servers import credentials, reach
from genesis_cluster.core.models.spec import Embedded, HubModel, NoModel, Served, parse_spec
from genesis_cluster.errors import EnvironmentFault, InputError
from genesis_cluster.v1.memory_pb2 import Embedder
from genesis_cluster.v1.model_pb2 import Provider

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Vectors = NDArray[np.float32]

DEFAULT_EMBEDDER = Embedded(HubModel("Xenova/all-MiniLM-L6-v2"))
FILES = ("tokenizer.json", "onnx/model.onnx")
MOST_TOKENS = 256
MOST_CHARACTERS = 4000
BATCH_TOKENS = 512
SERVER_BATCH = 64
SERVER_SECONDS = 30
# How servers refuse a text or a batch that is too large. None lists its limits.
TOO_LARGE = (400, 413, 422)
SAFE_CHARACTERS = 250


class Encoder(Protocol):
    def encode(self, texts: Sequence[str]) -> "Vectors": ...


class OnnxEncoder:
    """A sentence-transformers model with mean pooling."""

    def __init__(self, folder: Path) -> None:
        # Otherwise the runtime tries to report its use.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(
            psutil.cpu_count(logical=False) or 1, len(os.sched_getaffinity(0)), 8
        )
        # Threads that spin on after a query would take the cores from the search that follows it.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_file(str(folder / FILES[0])).compile()
            self._session = onnxruntime.InferenceSession(folder / FILES[1], options, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library has a base class for its errors.
            raise _unusable(f"the embedder in {folder} cannot be loaded: {error!s:.200}") from None
        self._truncation = tokenizers.Truncation(MOST_TOKENS)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[str]) -> "Vectors":
        import numpy as np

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
        return _unit(np.concatenate(sums)[np.argsort(order)])


class ServedEncoder:
    """OpenAI's embeddings route, which Ollama and vLLM also serve."""

    def __init__(self, name: str, base_url: str, key: str) -> None:
        import httpx2

        self._name = name
        self._url = f"{base_url}/embeddings"
        headers = credentials(Provider.PROVIDER_OPENAI, key)
        self._http = httpx2.Client(headers=headers, timeout=SERVER_SECONDS, trust_env=False)

    def encode(self, texts: Sequence[str]) -> "Vectors":
        import httpx2
        import numpy as np

        # Before they are cut to size, since half a secret is not recognised.
        texts = [redact(text[: 2 * MOST_CHARACTERS]) for text in texts]
        rows = []
        try:
            for start in range(0, len(texts), SERVER_BATCH):
                batch = [text[:MOST_CHARACTERS] or " " for text in texts[start : start + SERVER_BATCH]]
                rows += self._rows(batch)
            return _unit(np.nan_to_num(np.array(rows, np.float32)))
        except httpx2.HTTPStatusError as error:
            raise _unusable(f"{self._url} answered {error.response.status_code} for {self._name}") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError) as error:
            raise _unusable(f"{self._url} gave no embeddings ({type(error).__name__})") from None

    def _rows(self, batch: Sequence[str]) -> list[list[float]]:
        reply = self._http.post(self._url, json={"model": self._name, "input": batch})
        if reply.status_code in TOO_LARGE:
            if half := len(batch) // 2:
                return self._rows(batch[:half]) + self._rows(batch[half:])
            if len(text := batch[0]) > SAFE_CHARACTERS:
                return self._rows([text[: len(text) // 2]])
        by_index = {item["index"]: item["embedding"] for item in reply.raise_for_status().json()["data"]}
        return [by_index[index] for index in range(len(batch))]


def choose_embedder(text: str, environ: Mapping[str, str]) -> Embedder:
    """From what the user wrote. Runs in the client, which knows the servers' addresses."""
    match parse_spec(text):
        case Embedded(None):
            return Embedder(spec=str(DEFAULT_EMBEDDER))
        case Served("anthropic", _):
            raise InputError("bad_model", "Anthropic serves no embeddings\nName another embedder.")
        case Served() as served:
            endpoint = reach(served, environ)
            return Embedder(spec=str(served), base_url=endpoint.base_url, key_name=endpoint.key_name)
        case other:
            return Embedder(spec=str(other))


def fetch_embedder(embedder: Embedder, notify: Callable[[str], None]) -> None:
    spec = parse_spec(embedder.spec)
    if isinstance(spec, Embedded) and isinstance(spec.source, HubModel) and not _folder(spec):
        from genesis_cluster.core.models import hub

        if not set(FILES) <= set(hub.list_files(spec.source)):
            raise _unusable(f"{spec.source} does not have {' and '.join(FILES)}")
        notify(f"downloading {spec.source}")
        hub.download(spec.source, FILES)


def is_ready(embedder: Embedder, key: str) -> bool:
    spec = parse_spec(embedder.spec)
    return bool(_folder(spec) if isinstance(spec, Embedded) else key or not embedder.key_name)


def open_encoder(embedder: Embedder, key: str) -> Encoder | None:
    """Never downloads."""
    match parse_spec(embedder.spec):
        case NoModel():
            return None
        case Served(_, name) if is_ready(embedder, key):
            return ServedEncoder(name, embedder.base_url, key)
        case Embedded() as spec if folder := _folder(spec):
            return OnnxEncoder(folder)
    lack = embedder.key_name or " and ".join(FILES)
    raise EnvironmentFault(
        "embedder_not_ready", f"the embedder {embedder.spec} lacks {lack}\nA client that can supplies this."
    )


def _folder(spec: Embedded) -> Path | None:
    if isinstance(spec.source, HubModel):
        from genesis_cluster.core.models import hub

        return hub.cached_folder(spec.source, FILES)
    return spec.source if spec.source and all((spec.source / name).is_file() for name in FILES) else None


def _unit(vectors: "Vectors") -> "Vectors":
    import numpy as np

    lengths: Vectors = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors / lengths


def _unusable(problem: str) -> EnvironmentFault:
    return EnvironmentFault(
        "model_unavailable", f"{problem}\nCheck it, or choose another: genesis memory migrate --embedder M"
    )
