"""What a project may be called. A name comes back unchanged, so a secret in one cannot be redacted."""

from genesis_cluster.base.secrets.privacy import refuse_secret
from genesis_cluster.errors import InputError

DEFAULT_PROJECT = "default"
MAX_NAME_BYTES = 256


def project_name(name: str) -> str:
    check_name_length("the project's name", name)
    refuse_secret("the project's name", name, by_entropy=False)
    return name.strip() or DEFAULT_PROJECT


def check_name_length(label: str, name: str) -> None:
    if len(name.encode()) > MAX_NAME_BYTES:
        raise InputError("bad_memory", f"{label} is over {MAX_NAME_BYTES} bytes long\nShorten it.")
