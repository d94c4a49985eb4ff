"""Downloads from the Hugging Face hub, into the hub's own cache."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import httpx2
import huggingface_hub
from huggingface_hub import constants, errors

from genesis_cluster.core.models.spec import HubModel
from genesis_cluster.errors import EnvironmentFault

LISTING_SECONDS = 5


def list_files(model: HubModel) -> list[str]:
    """Ask once, briefly. Call this before `download`, which retries for minutes when offline."""
    with _contacting(model):
        info = huggingface_hub.model_info(model.repo, revision=model.revision, timeout=LISTING_SECONDS)
    return [file.rfilename for file in info.siblings or []]


def download(model: HubModel, files: Sequence[str]) -> Path:
    """The folder that now holds `files`. An interrupted download leaves no partial file in it."""
    with _contacting(model):
        paths = [huggingface_hub.hf_hub_download(model.repo, file, revision=model.revision) for file in files]
    return Path(paths[0].removesuffix(files[0]))


def cached_folder(model: HubModel, files: Sequence[str]) -> Path | None:
    """The folder that holds all of `files`, if there is one. Never uses the network."""
    found = [huggingface_hub.try_to_load_from_cache(model.repo, f, revision=model.revision) for f in files]
    return Path(str(found[0]).removesuffix(files[0])) if all(isinstance(p, str) for p in found) else None


@contextmanager
def _contacting(model: HubModel) -> Iterator[None]:
    constants.HF_HUB_DISABLE_TELEMETRY = True
    try:
        yield
    except errors.HfHubHTTPError as error:
        raise EnvironmentFault(
            "model_unavailable",
            f"the hub answered {error.response.status_code} for {model}\n"
            "Check the name; a gated or private model also needs HF_TOKEN.",
        ) from None
    except errors.OfflineModeIsEnabled:
        raise EnvironmentFault(
            "model_unavailable",
            f"{model} is not ready, and HF_HUB_OFFLINE forbids asking the hub for it\n"
            "Run `genesis models pull` once without that variable, or name the model's folder or .gguf file.",
        ) from None
    except (httpx2.HTTPError, OSError, RuntimeError, ValueError) as error:
        # The library's own messages quote URLs, which may be signed.
        reason = getattr(error, "strerror", None) or type(error).__name__
        raise EnvironmentFault(
            "model_unavailable",
            f"{model} could not be downloaded ({reason})\n"
            "Check the network and the free disk space, then run `genesis models pull`.",
        ) from None
