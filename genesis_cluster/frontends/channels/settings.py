"""channels.toml. No message made here quotes a value from it, since any may be a misplaced secret."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from genesis_cluster.base.home import Home
from genesis_cluster.errors import InputError

VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)\}")
DOMAIN = r"[\w-]{1,63}(\.[\w-]{1,63})*"
LOOPBACK = ("localhost", "127.0.0.1", "::1", "[::1]")

Event = Literal["goal_ended", "goal_waiting", "approval_waiting", "action_taken", "peer_silent", "peer_back"]


def _from_variable(value: object, info: ValidationInfo) -> object:
    if not isinstance(value, str):
        return value
    if not (named := VARIABLE.fullmatch(value.strip())):
        if VARIABLE.search(value):
            raise ValueError("a ${VARIABLE} must be the whole value")
        return value
    if not info.context:
        return value
    # One that was set from a file may end as that file's lines do.
    if not (found := info.context["environ"].get(named[1], "").rstrip("\r\n")):
        raise ValueError(f"the variable {named[1]} is not set")
    return found


def _literal(text: str) -> str:
    if VARIABLE.search(text):
        raise ValueError("only a token, password or url can come from a ${VARIABLE}; write this one out")
    return text


def _shaped(pattern: str, example: str) -> AfterValidator:
    def check(value: str | SecretStr) -> str | SecretStr:
        text = (_literal(value) if isinstance(value, str) else value.get_secret_value()).strip()
        if not (re.fullmatch(pattern, text, re.ASCII) or VARIABLE.fullmatch(text)):
            raise ValueError(f"it should look like {example}")
        return type(value)(text)

    return AfterValidator(check)


def _word(value: object) -> object:
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def _listed(value: object) -> object:
    return value if isinstance(value, list) else [value]


def _digits(value: object) -> object:
    # Otherwise `true` would pass for user 1.
    return str(value) if isinstance(value, bool) else value


def _absolute(path: str) -> str:
    if not re.fullmatch(r"(~/|/)[^\x00]*", _literal(path)):
        raise ValueError("it should begin with / or ~/")
    return str(Path(path).expanduser())


Secret = Annotated[SecretStr, BeforeValidator(_from_variable)]
Text = Annotated[str, AfterValidator(_literal)]
Address = Annotated[str, _shaped(rf"[\w.+%'=-]+@{DOMAIN}", "name@example.org")]
Sender = Annotated[str, _shaped(r"[^\s@<>]*@[\w.-]+", "name@example.org or @example.org")]
UserId = Annotated[int, Field(gt=0), BeforeValidator(_digits)]
Security = Annotated[Literal["tls", "starttls", "none"], BeforeValidator(_word)]
Events = Annotated[list[Annotated[Event, BeforeValidator(_word)]], BeforeValidator(_listed)]
EVERY_EVENT: list[Event] = list(get_args(Event))


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            raise ValueError("it should be a table, under a heading in single [brackets]")
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in table:
            if _word(key) not in known:
                near = difflib.get_close_matches(str(_word(key)), known, n=1)
                hint = f"did you mean '{near[0]}'?" if near else f"they are {', '.join(known)}"
                raise ValueError(f"'{key[:20]}' is not a setting; {hint}")
        return {_word(key): value for key, value in table.items()}


class Telegram(Section):
    token: Annotated[Secret, _shaped(r"\d+:[\w-]+", "123456789:AAbc..., as @BotFather gives it")]
    users: Annotated[list[UserId], BeforeValidator(_listed)] = []
    """They are notified, and they alone are obeyed."""
    events: Events = EVERY_EVENT
    api: HttpUrl = HttpUrl("https://api.telegram.org")

    @field_validator("api")
    @classmethod
    def _encrypted(cls, api: HttpUrl) -> HttpUrl:
        if api.scheme != "https" and api.host not in LOOPBACK:
            raise ValueError("the token would travel unencrypted; use https")
        return api

    @property
    def prefix(self) -> str:
        """The token and a method's name follow it."""
        return f"{str(self.api).rstrip('/')}/bot"


class Server(Section):
    host: Annotated[
        str, _shaped(rf"{DOMAIN}\.?|(?i:[\da-f]{{0,4}}(:[\da-f]{{0,4}}){{2,7}})", "mail.example.org")
    ]
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    security: Security = Field(default_factory=lambda given: "starttls" if given["port"] == 143 else "tls")
    user: Text = ""
    password: Secret = SecretStr("")

    @model_validator(mode="after")
    def _guards_its_password(self) -> Self:
        if bool(self.user) != bool(self.password):
            raise ValueError("user and password go together")
        if self.password and self.security == "none" and self.host not in LOOPBACK:
            raise ValueError('the password would travel unencrypted; set security to "tls" or "starttls"')
        return self


class Email(Server):
    security: Security = Field(default_factory=lambda given: "tls" if given["port"] == 465 else "starttls")
    sender: Address = Field(alias="from")
    to: Annotated[list[Address], BeforeValidator(_listed), Field(min_length=1)]
    events: Events = EVERY_EVENT

    @model_validator(mode="after")
    def _can_log_in(self) -> Self:
        if not (self.user + self.password.get_secret_value()).isascii():
            raise ValueError("for SMTP, the user and password must be in ASCII")
        return self


class Imap(Server):
    user: Text = Field(min_length=1)
    folder: Text = Field(pattern=r"^[^\x00-\x1f]+$")
    senders: Annotated[list[Sender], BeforeValidator(_listed)] = []
    """Addresses and @domains. Empty admits all. A From line can be forged, so this only cuts noise."""
    seconds: float = Field(60, ge=1, le=86_400)


class Webhook(Section):
    url: Annotated[Secret, _shaped(r"(?i)https?://\S+", "https://example.org/hook")]
    token: Annotated[Secret, _shaped(r"[!-~]*", "one word in ASCII")] = SecretStr("")
    """Sent as a bearer token."""
    events: Events = EVERY_EVENT

    @field_validator("url")
    @classmethod
    def _parses(cls, url: SecretStr) -> SecretStr:
        try:
            if not VARIABLE.fullmatch(url.get_secret_value()):
                HttpUrl(url.get_secret_value())
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"]) from None
        return url

    @model_validator(mode="after")
    def _has_one_login(self) -> Self:
        if self.token and "@" in urlsplit(self.url.get_secret_value()).netloc:
            raise ValueError("give either a token, or a user in the url")
        return self


class Repo(Section):
    path: Annotated[str, AfterValidator(_absolute)]
    test: str = ""


class Channels(Section):
    telegram: Telegram | None = None
    email: Email | None = None
    webhook: Webhook | None = None
    imap: Imap | None = None
    repos: dict[Annotated[str, _shaped(r"[\w.-]+", "one word"), AfterValidator(str.lower)], Repo] = {}
    """The only ones on which a message can start a goal."""

    @model_validator(mode="after")
    def _mail_has_a_repo(self) -> Self:
        if self.imap and not self.repos:
            raise ValueError("[imap] needs a repository to propose goals for; add [repos.NAME] with a path")
        return self

    @property
    def any(self) -> bool:
        return bool(self.telegram or self.email or self.webhook or self.imap)

    def scrub(self, text: str) -> str:
        """Without this file's secrets, which the privacy shield need not recognise."""
        sections = filter(None, (self.telegram, self.webhook, self.email, self.imap))
        secrets = [each for section in sections for _, each in section if isinstance(each, SecretStr)]
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret.get_secret_value(), "[redacted]")
        return text


def file_of(home: Home) -> Path:
    return home.path / "channels.toml"


def load_channels(home: Home, environ: Mapping[str, str] | None) -> Channels:
    """Without `environ`, secrets that come from variables are not filled in."""
    path = file_of(home)
    try:
        document = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        return Channels.model_validate(document, context=None if environ is None else {"environ": environ})
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(part[:20] for part in problem["loc"] if isinstance(part, str) and part != "[key]")
        what = "it is missing" if problem["type"] == "missing" else problem["msg"]
        raise InputError(
            "bad_setting",
            f"{f'{where} in ' if where else ''}{path}: {what.removeprefix('Value error, ')}\n"
            "Correct that; docs/faculties/channels.md lists the settings.",
        ) from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            "bad_setting", f'{path} is not valid TOML: {error}\nSave it as UTF-8, with text in "quotes".'
        ) from None
