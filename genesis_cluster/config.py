"""Settings: the home's `config.toml`, overridden in turn by a project's, `GENESIS_*` variables and flags."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    PrivateAttr,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from genesis_cluster.base.faculty_registry import known_faculty, switches_against
from genesis_cluster.base.home import Home
from genesis_cluster.errors import InputError
from genesis_cluster.v1.goal_pb2 import Budget, Faculties
from genesis_cluster.v1.workspace_pb2 import Isolation, Limits

MEGABYTE = 1 << 20
MOST_DEFAULT_WORKERS = 4
CLUSTER_WORKERS = 64


def split_commas(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def split_lines(value: object) -> object:
    """A command may hold commas."""
    return [line.strip() for line in value.splitlines() if line.strip()] if isinstance(value, str) else value


Command = Annotated[str, Field(pattern=r"^\s*[^\s\x00][^\x00]*$")]
Commands = Annotated[list[Command], NoDecode, BeforeValidator(split_lines)]
Names = Annotated[list[str], NoDecode, BeforeValidator(split_commas)]
Seconds = Annotated[float, Field(gt=0, le=30 * 86400)]
Megabytes = Annotated[int, Field(gt=0, le=1 << 30)]
ContextTokens = Annotated[int, Field(ge=512, le=10_000_000)]
ANY_CASE = BeforeValidator(lambda value: str(value).strip().lower())
Backend = Annotated[Literal["auto", "bubblewrap", "landlock"], ANY_CASE]


MindFaculty = Literal[
    "emotions", "energy", "immune", "narrative", "attention", "goals", "health", "exploring"
]
PROFILES: dict[str, set[MindFaculty]] = {
    "minimal": {"immune", "goals"},
    "cognitive": set(get_args(MindFaculty)) - {"exploring"},
    "full": set(get_args(MindFaculty)),
}


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not (re.fullmatch(r"[\w.-]+|\[[\w:.%]+]", host) and port.isdecimal() and int(port) < 1 << 16):
        raise ValueError("write HOST:PORT")
    return host.strip("[]"), int(port)


def _checked_address(value: object) -> str:
    if address := str(value).strip():
        split_address(address)
    return address


Address = Annotated[str, BeforeValidator(_checked_address)]
RayAddress = Annotated[
    str,
    BeforeValidator(
        lambda value: "auto" if str(value).strip().lower() == "auto" else _checked_address(value)
    ),
]


class NodeSettings(BaseModel):
    """Those that are read when a node starts. None is secret: they go on its command line."""

    workers: Annotated[int, Field(ge=0, le=256)] = 0
    """Sandbox workers that stay. Zero means one for each core up to four, and on a cluster one."""
    max_workers: Annotated[int, Field(ge=0, le=1024)] = 0
    """How far the pool grows with the queue. Zero means not at all, and on a cluster to 64."""
    spare_seconds: Seconds = 60
    """A worker that is not needed leaves after this long."""
    split_seconds: Annotated[float, Field(ge=0, le=86400)] = 30
    """On a cluster, a suite that takes longer is split across idle evaluators. Zero means never."""
    max_queue: Annotated[int, Field(ge=1, le=100_000)] = 1000
    """Goals that have not ended."""
    idle_seconds: Seconds = 1800
    """A node that a command started implicitly exits after this long without work."""
    without: Annotated[
        list[Annotated[str, ANY_CASE, AfterValidator(known_faculty)]], NoDecode, BeforeValidator(split_commas)
    ] = []
    """Faculties that are switched off."""
    dreams: bool = True
    dream_seconds: Seconds = 120
    """A node dreams once it has been idle for this long."""

    mind: bool = True
    """Off, no mind runs and no goal is steered by one."""
    profile: Annotated[Literal["minimal", "cognitive", "full"], ANY_CASE] = "cognitive"
    mind_without: Annotated[
        list[Annotated[MindFaculty, ANY_CASE]], NoDecode, BeforeValidator(split_commas)
    ] = []
    """Faculties of the profile that are switched off."""
    mind_seconds: Seconds = 300
    """From one tick to the next."""
    integrity_seconds: Seconds = 600
    """How often the locked files are checked."""
    web_allow: Names = []
    """Hosts and ranges that may be read although they are private."""
    browser: str = ""
    """A Chromium to read pages with, so that their scripts run."""

    address: RayAddress = ""
    """A Ray cluster that this machine belongs to. Unset, the node starts a Ray of its own."""
    listen: Address = ""
    """Where other machines can reach the node, with TLS."""
    tls_cert: str = ""
    tls_key: str = ""
    """Unset, the node makes a certificate for itself."""
    metrics_listen: Annotated[Address, Field(min_length=1)] = "127.0.0.1:0"

    gpus: Annotated[int, Field(ge=0, le=64)] | None = None
    """How many GPUs a node's own Ray counts. Unset, those that it finds."""
    gpus_on_demand: bool = False
    """The cluster can add GPU machines, so vLLM is asked for even while it has none."""
    vllm: str = ""
    """vLLM's program or environment. Unset, where `genesis models install-vllm` puts it."""
    vllm_model: str = "Qwen/Qwen3-8B"
    vllm_cpu_model: str = "Qwen/Qwen2.5-Coder-1.5B-Instruct"
    """In place of `vllm_model`, if `vllm` names a CPU build."""
    vllm_gpus: Annotated[int, Field(ge=1, le=64)] = 1
    """For each replica, in tensor parallel."""
    vllm_replicas: Annotated[int, Field(ge=1, le=256)] = 1
    vllm_tool_parser: str = ""
    """Unset, it follows from the model's name."""
    vllm_arguments: Names = []

    def has(self, faculty: str) -> bool:
        return not switches_against(faculty, self.without)

    def minds(self, faculty: MindFaculty) -> bool:
        return self.mind and faculty in PROFILES[self.profile] and faculty not in self.mind_without


class Settings(BaseSettings, NodeSettings):
    model_config = SettingsConfigDict(env_prefix="GENESIS_", env_ignore_empty=True, extra="forbid")

    model: str | None = None
    """As for `--model`. Unset, the catalogue picks an embedded model for this machine."""
    fallback_models: Names = []
    """Tried in order when `model` fails."""
    larger_model: str | None = None
    """Takes over when `model` is not up to a goal."""
    context_tokens: ContextTokens | dict[str, ContextTokens] | None = None
    """The context window of `model`, or a table of them by model. Unset, each server's own figure."""
    openai_protocol: Annotated[Literal["auto", "responses", "chat"], ANY_CASE] = "auto"
    """For `openai:` models. `auto` is the Responses API for OpenAI itself, and chat for other servers."""
    embedded_thinking: bool = False
    """Let an embedded model think before it answers."""

    max_seconds: Seconds = 600
    max_tokens: Annotated[int, Field(ge=0, lt=1 << 32)] | None = None
    max_candidates: Annotated[int, Field(gt=0, lt=1 << 32)] | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 63)] = 0

    git_history: bool = True
    """Let edit search suspect the lines that changed lately, and try taking those changes back."""
    schemas: bool = True
    """Try fixes that were learned from earlier ones first."""
    priors: bool = False
    """Order edit search by the families that have worked. Off, since no benchmark has shown a gain."""
    steering: bool = False
    """Let past outcomes choose the plan, the model, its prompts and its temperature. Off, likewise."""
    temperament: bool = False
    """Let the mind's emotions and energy change a goal's plan and schemas. Off, likewise."""
    surprise: bool = True
    """Let a surprising episode fade more slowly."""
    genome: bool = True
    """Use the evolved prompts and parameters, not the built-in ones."""
    tools: bool = True
    """Offer the agent MCP servers, the web, forged tools and skills, as far as trust allows."""

    test: str = ""
    """The test command. Unset, it is detected."""
    protect: Names = []
    """Paths that a change may not touch, in `.gitignore` syntax."""
    allow: Names = []
    """Checks whose doubts become notes."""

    sandbox: Backend = "auto"
    run_seconds: Seconds = 1800
    """The limit on one run of the whole test command."""
    test_seconds: Seconds = 20
    """A test that takes longer is ended if it is in an endless loop."""
    slow_test_seconds: Seconds = 120
    """Any other test is ended after this long, which shows neither that it passes nor that it fails."""
    evidence_seconds: Annotated[float, Field(ge=0, le=86400)] = 3
    """What a verdict may spend on mutants and varied tests, on top of one run of the tests. 0 skips them."""
    memory_mb: Megabytes = 4096
    disk_mb: Megabytes = 2048
    setup_command: str = ""
    """Run in each fresh sandbox before the tests, without network."""
    services: Commands = []
    """Started in order before each run of the tests, on their loopback."""
    pass_variables: Names = []
    """Names of further environment variables that the tests may see. Their values are stored."""
    mounts: Names = []
    """Further paths that the tests may read."""

    max_repo_files: Annotated[int, Field(gt=0)] = 200_000
    max_repo_mb: Megabytes = 2048

    speech_model: str = "Xenova/whisper-tiny"
    """A Whisper model in ONNX, for ingesting audio and video: a hub id or a folder."""

    node: Address = ""
    """A node on another machine, to use instead of this home's."""
    token: SecretStr = SecretStr("")
    """That node's token. A node that starts with this and `listen` set takes it as its own."""
    cert: str = ""
    """A file with that node's certificate, or its authority's."""

    _from_home: frozenset[str] = PrivateAttr(frozenset())
    """Those that `load_settings` did not get from a variable or a flag."""

    def outranked_by(self, project: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a project's settings that take effect. Protection only ever adds up."""
        chosen = self.model_fields_set - self._from_home
        values = {name: value for name, value in project.items() if name not in chosen}
        return values | {"protect": [*project.get("protect", ()), *self.protect]}

    def for_node(self) -> NodeSettings:
        fixed = NodeSettings.model_construct(
            **{name: getattr(self, name) for name in NodeSettings.model_fields}
        )
        cores = min(len(os.sched_getaffinity(0)), MOST_DEFAULT_WORKERS)
        fixed.workers = self.workers or (1 if self.address else cores)
        fixed.max_workers = max(fixed.workers, self.max_workers or (CLUSTER_WORKERS if self.address else 0))
        fixed.mind = self.mind and self.has("mind")
        fixed.dreams = self.dreams and self.has("learning") and self.has("memory")
        for name in ("tls_cert", "tls_key"):
            setattr(
                fixed, name, getattr(self, name) and os.path.abspath(os.path.expanduser(getattr(self, name)))
            )
        return fixed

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
            slow_test_seconds=self.slow_test_seconds,
            evidence_seconds=self.evidence_seconds,
            memory_bytes=self.memory_mb * MEGABYTE,
            disk_bytes=self.disk_mb * MEGABYTE,
            output_bytes=MEGABYTE // 4,
        )


def load_settings(home: Home, **flags: object) -> Settings:
    """Resolve the settings. A flag that is None was not given."""
    layers: dict[str, dict[str, Any]] = {
        "file": {setting_name(key): value for key, value in _read(home.config).items()},
        "variable": EnvSettingsSource(Settings)(),
        "flag": {name: value for name, value in flags.items() if value is not None},
    }
    for name in layers["file"].keys() - Settings.model_fields.keys():
        near = difflib.get_close_matches(name, Settings.model_fields, n=1)
        advice = f"Did you mean '{near[0]}'?" if near else "Remove it; docs/cli.md lists the settings."
        raise InputError("bad_setting", f"'{name}' in {home.config} is not a setting\n{advice}")
    return _validated(home, layers)


def load_destination(home: Home) -> Settings:
    """The defaults, but for the settings that say which node is meant."""
    written: dict[str, Any] = {}
    with suppress(InputError):
        written = {setting_name(key): value for key, value in _read(home.config).items()}
    layers = {"file": written, "variable": EnvSettingsSource(Settings)(), "flag": {}}
    for layer in layers.values():
        for name in layer.keys() - {"node", "token", "cert"}:
            del layer[name]
    return _validated(home, layers | {"default": Settings.model_construct().model_dump()})


def _validated(home: Home, layers: dict[str, dict[str, Any]]) -> Settings:
    try:
        settings = Settings(
            **(layers.get("default", {}) | layers["file"] | layers["variable"] | layers["flag"])
        )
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
    settings._from_home = frozenset(Settings.model_fields.keys() - layers["variable"] - layers["flag"].keys())
    return settings


def saved_setting(home: Home, name: str) -> object:
    """What the file alone says, or None."""
    return next((value for key, value in _read(home.config).items() if setting_name(key) == name), None)


def save_setting(home: Home, name: str, value: str) -> None:
    """Write one setting, keeping the file's other settings and its comments."""
    import tomlkit  # Every command reads settings, and only one writes them.

    key = next((key for key in _read(home.config) if setting_name(key) == name), name)
    document = tomlkit.parse(home.config.read_text("utf-8-sig") if home.config.exists() else "")
    document[key] = value
    home.create()
    home.write_private(home.config, tomlkit.dumps(document))


def setting_name(key: str) -> str:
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
