"""Settings: `$GENESIS_HOME/config.toml`, overridden by `GENESIS_*` variables, overridden by flags."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from genesis_cluster.errors import InputError
from genesis_cluster.home import Home
from genesis_cluster.v1.goal_pb2 import Budget, Faculties
from genesis_cluster.v1.workspace_pb2 import Isolation, Limits

MEGABYTE = 1 << 20


def _split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


Names = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
Seconds = Annotated[float, Field(gt=0, le=30 * 86400)]
Megabytes = Annotated[int, Field(gt=0, le=1 << 30)]
Backend = Annotated[
    Literal["auto", "bubblewrap", "landlock"], BeforeValidator(lambda value: str(value).strip().lower())
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GENESIS_", env_ignore_empty=True, extra="forbid")

    model: str | None = None
    """As for `--model`. Unset, the catalogue picks an embedded model for this machine."""
    fallback_models: Names = []
    """Tried in order when `model` fails."""
    larger_model: str | None = None
    """Takes over when `model` is not up to a goal."""
    context_tokens: Annotated[int, Field(ge=512, le=10_000_000)] | None = None
    """The models' context window. Unset, each provider's own figure or a safe guess is used."""

    max_seconds: Seconds = 600
    max_tokens: Annotated[int, Field(ge=0, lt=1 << 32)] | None = None
    max_candidates: Annotated[int, Field(gt=0, lt=1 << 32)] | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0

    schemas: bool = True
    """Try fixes that were learned from earlier ones first."""
    priors: bool = True
    """Order edit search by the families that have worked."""
    steering: bool = True
    """Let past outcomes choose the plan, the model, its prompts and its temperature."""
    surprise: bool = True
    """Let a surprising episode fade more slowly."""
    genome: bool = True
    """Use the evolved prompts and parameters, not the built-in ones."""

    sandbox: Backend = "auto"
    run_seconds: Seconds = 1800
    """The limit on one run of the whole test command."""
    test_seconds: Seconds = 20
    """A test that takes longer counts as failing."""
    memory_mb: Megabytes = 4096
    disk_mb: Megabytes = 2048
    setup_command: str = ""
    """Run in each fresh sandbox before the tests, without network."""
    pass_variables: Names = []
    """Names of further environment variables that the tests may see. Their values are stored."""
    mounts: Names = []
    """Further paths that the tests may read."""

    max_repo_files: Annotated[int, Field(gt=0)] = 200_000
    max_repo_mb: Megabytes = 2048

    speech_model: str = "Xenova/whisper-tiny"
    """A Whisper model in ONNX, for ingesting audio and video: a hub id or a folder."""

    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    """Sandbox workers; read when the node starts. Unset, one for each core, up to four."""
    idle_seconds: Seconds = 1800
    """A node that a command started implicitly exits after this long without work."""
    dreams: bool = True
    dream_seconds: Seconds = 120
    """A node dreams once it has been idle for this long. Both are read when it starts."""

    def budget(self) -> Budget:
        return Budget(
            max_seconds=self.max_seconds, max_tokens=self.max_tokens, max_candidates=self.max_candidates or 0
        )

    def faculties(self) -> Faculties:
        return Faculties(**{name: getattr(self, name) for name in Faculties.DESCRIPTOR.fields_by_name})

    def limits(self) -> Limits:
        return Limits(
            isolation=Isolation.Value(f"ISOLATION_{self.sandbox.upper()}"),
            run_seconds=self.run_seconds,
            test_seconds=self.test_seconds,
            memory_bytes=self.memory_mb * MEGABYTE,
            disk_bytes=self.disk_mb * MEGABYTE,
            output_bytes=MEGABYTE // 4,
        )


def load_settings(home: Home, **flags: object) -> Settings:
    """Resolve the settings. A flag that is None was not given."""
    layers: dict[str, dict[str, Any]] = {
        "file": {_name(key): value for key, value in _read(home.config).items()},
        "variable": EnvSettingsSource(Settings)(),
        "flag": {name: value for name, value in flags.items() if value is not None},
    }
    for name in layers["file"].keys() - Settings.model_fields.keys():
        near = difflib.get_close_matches(name, Settings.model_fields, n=1)
        advice = f"Did you mean '{near[0]}'?" if near else "Remove it; docs/cli.md lists the settings."
        raise InputError("bad_setting", f"'{name}' in {home.config} is not a setting\n{advice}")
    try:
        return Settings(**(layers["file"] | layers["variable"] | layers["flag"]))
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if name in layers["flag"]:
            where = f"--{name.replace('_', '-')}"
        elif name in layers["variable"]:
            where = f"GENESIS_{name.upper()}"
        else:
            where = f"'{name}' in {home.config}"
        raise InputError(
            "bad_setting", f"{where} cannot be {problem['input']!r}\n{problem['msg']}."
        ) from None


def save_setting(home: Home, name: str, value: str) -> None:
    """Write one setting, keeping the file's other settings and its comments."""
    import tomlkit  # Every command reads settings, and only one writes them.

    key = next((key for key in _read(home.config) if _name(key) == name), name)
    document = tomlkit.parse(home.config.read_text("utf-8-sig") if home.config.exists() else "")
    document[key] = value
    home.create()
    home.write_private(home.config, tomlkit.dumps(document))


def _name(key: str) -> str:
    return key.lower().replace("-", "_")


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(
            "bad_setting",
            f'{path} is not valid TOML: {error}\nSave it as UTF-8, with lines such as: model = "none"',
        ) from None
