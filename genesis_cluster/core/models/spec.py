"""What the user writes after `--model`."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from genesis_cluster.core.models.providers.service import SERVED
from genesis_cluster.errors import InputError

FORMS = (
    "none",
    "embedded",
    "embedded:HUB_ID",
    "embedded:PATH",
    "vllm:HUB_ID",
    *(f"{n}:NAME" for n in SERVED),
)

_REPO = r"(?P<repo>\w[\w.-]*/\w[\w.-]*)"
_FILE = r"(?:/(?P<file>[^?#]+\.gguf))?/?"
_HUB_ID = re.compile(_REPO + _FILE)
_HUB_URL = re.compile(
    rf"(?:https?://)?(?:www\.)?(?:huggingface|hf)\.co/{_REPO}"
    rf"(?:/(?:tree|blob|resolve)/(?P<revision>[\w.-]+))?{_FILE}(?:[?#].*)?"
)


@dataclass(frozen=True)
class HubModel:
    repo: str
    file: str = ""
    """Empty to let the repository's contents decide."""
    revision: str = "main"

    def __str__(self) -> str:
        if self.revision == "main":
            return f"{self.repo}/{self.file}".rstrip("/")
        return f"hf.co/{self.repo}/tree/{self.revision}/{self.file}".rstrip("/")


@dataclass(frozen=True)
class Embedded:
    source: HubModel | Path | None = None
    """None for the catalogue's pick."""

    def __str__(self) -> str:
        return f"embedded:{self.source}" if self.source else "embedded"


@dataclass(frozen=True)
class Served:
    provider: str
    name: str

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


@dataclass(frozen=True)
class Vllm:
    name: str = ""
    """A hub id, or a folder on the machines that serve it. Empty for the node's usual one."""

    def __str__(self) -> str:
        return f"vllm:{self.name}".removesuffix(":")


@dataclass(frozen=True)
class NoModel:
    def __str__(self) -> str:
        return "none"


Spec = Embedded | Served | Vllm | NoModel


def parse_spec(text: str) -> Spec:
    """`str` of the result is fit to store: its paths are absolute and it holds no secret."""
    provider, _, name = (part.strip() for part in text.partition(":"))
    match provider.lower(), name:
        case _ if "\0" in name:
            pass
        case "none", "":
            return NoModel()
        case "embedded", _:
            return Embedded(_source(name) if name else None)
        case known, _ if known in SERVED and name and "://" not in name:
            return Served(known, name)
        case "vllm", _ if not name or name.startswith("/") or re.fullmatch(_REPO, name):
            return Vllm(name)
        case "vllm", _ if found := _HUB_URL.fullmatch(name):
            return Vllm(found["repo"])
    raise InputError("bad_model", f"{_quoted(text)} does not name a model\nWrite one of: {', '.join(FORMS)}.")


def _source(name: str) -> HubModel | Path:
    path = os.path.expanduser(name)
    if os.path.exists(path):
        return Path(os.path.abspath(path))
    if found := _HUB_URL.fullmatch(name) or _HUB_ID.fullmatch(name):
        hub = HubModel(**{key: value for key, value in found.groupdict().items() if value})
        if not hub.repo.endswith(".gguf"):
            return hub
    if "://" not in name and (name.startswith(("/", ".", "~")) or name.endswith(".gguf")):
        return Path(os.path.abspath(path))
    raise InputError(
        "bad_model",
        f"{_quoted(name)} is neither a path nor a model on the Hugging Face hub\n"
        "Name a .gguf file, a folder, or a hub id such as HuggingFaceTB/SmolLM2-1.7B-Instruct.",
    )


def _quoted(text: str) -> str:
    # A URL may carry a password or a token.
    return "that URL" if "://" in text else repr(text)
