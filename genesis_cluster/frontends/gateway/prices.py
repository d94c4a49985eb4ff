"""What tokens cost, in US dollars for a million. A model that is not listed has no price."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from genesis_cluster.base.home import Home
from genesis_cluster.errors import InputError

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


@dataclass
class Usage:
    input_tokens: int = 0
    """All of the prompt. The next three are parts of it."""
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    hour_write_tokens: int = 0
    """Those of the cache writes that are kept for an hour."""
    output_tokens: int = 0


class Price(BaseModel, extra="forbid", strict=True):
    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    hour_write: Dollars | None = None

    def of(self, usage: Usage) -> float:
        parts = (
            (usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens, self.input),
            (usage.cache_read_tokens, self.cache_read),
            (usage.cache_write_tokens - usage.hour_write_tokens, self.cache_write),
            (usage.hour_write_tokens, self.hour_write),
            (usage.output_tokens, self.output),
        )
        return round(sum(tokens * (self.input if rate is None else rate) for tokens, rate in parts) / 1e6, 9)


def _claude(prompt: float, output: float, read: float) -> Price:
    return Price(
        input=prompt, output=output, cache_read=read, cache_write=1.25 * prompt, hour_write=2 * prompt
    )


DATED = "October 2026"
LISTED = {
    "claude-fable-5-1": _claude(10, 50, 0.25),
    "claude-fable-5": _claude(10, 50, 1),
    "claude-opus-5-5": _claude(4, 20, 0.2),
    **{f"claude-opus-{version}": _claude(5, 25, 0.5) for version in ("5", "4-8", "4-7", "4-6", "4-5")},
    "claude-sonnet-5-5": _claude(2, 10, 0.1),
    "claude-sonnet-5": _claude(2, 10, 0.2),
    **{f"claude-sonnet-{version}": _claude(3, 15, 0.3) for version in ("4-6", "4-5")},
    "claude-haiku-4-5": _claude(1, 5, 0.1),
    "gpt-5.5": Price(input=5, output=30, cache_read=0.5),
    "gpt-5.4": Price(input=2.5, output=15, cache_read=0.25),
    "gpt-5.4-mini": Price(input=0.75, output=4.5, cache_read=0.075),
    "gpt-5.4-nano": Price(input=0.2, output=1.25, cache_read=0.02),
    "gpt-4o": Price(input=2.5, output=10, cache_read=1.25),
    "gpt-4o-mini": Price(input=0.15, output=0.6, cache_read=0.075),
}
FREE = Price(input=0, output=0)

_PROVIDER = re.compile(r"^(?:openai|anthropic|ollama|embedded|vllm):")
_OWN_HARDWARE = re.compile(r"(?:embedded|vllm|ollama)(?::|$)(?!.*cloud$)")
_SNAPSHOT = re.compile(r"-\d{4}-?\d\d-?\d\d$")
_TABLE = TypeAdapter(dict[str, Price])


def cost_of(home: Home, model: str, input_tokens: int, output_tokens: int) -> float | None:
    """`model` is a name, or as for `--model`. None if its price is unknown."""
    price = price_of(home, model)
    return price.of(Usage(input_tokens=input_tokens, output_tokens=output_tokens)) if price else None


def price_of(home: Home, model: str) -> Price | None:
    try:
        table = LISTED | own_prices(home)
    except (InputError, OSError):
        # The file may have corrected any listed price. The gateway's commands say what is wrong with it.
        return None
    name = _PROVIDER.sub("", model)
    price = table.get(model) or table.get(name) or table.get(_SNAPSHOT.sub("", name))
    return price or (FREE if _OWN_HARDWARE.match(model) else None)


def prices_file(home: Home) -> Path:
    return home.path / "gateway" / "prices.toml"


def own_prices(home: Home) -> dict[str, Price]:
    path = prices_file(home)
    try:
        return _TABLE.validate_python(tomllib.loads(path.read_text("utf-8-sig"))) if path.exists() else {}
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise InputError(
        "bad_prices",
        f"{path} cannot be read: {problem}\n"
        'Save it as UTF-8, with lines such as: "gpt-5.4" = { input = 2.5, output = 15 }',
    )
