import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.gateway.prices import Usage, cost_of, own_prices, price_of, prices_file
from genesis_cluster.frontends.gateway.receipts import Receipt, receipts, record, totals


@pytest.fixture
def home(tmp_path):
    (tmp_path / "gateway").mkdir()
    return Home(tmp_path)


def test_a_price_is_listed_free_or_unknown(home):
    models = [
        "anthropic:claude-haiku-4-5-20251001",
        "embedded:any",
        "ollama:a",
        "ollama:a-cloud",
        "openai:new",
    ]
    assert [cost_of(home, model, 10**6, 10**6) for model in models] == [6, 0, 0, None, None]


def test_each_part_of_a_prompt_is_paid_for_once(home):
    usage = Usage(input_tokens=1000, cache_read_tokens=600, cache_write_tokens=300, hour_write_tokens=100)
    assert price_of(home, "claude-haiku-4-5").of(usage) == pytest.approx((100 + 60 + 250 + 200) / 1e6)


def test_the_users_prices_win_however_the_file_was_saved(home):
    prices_file(home).write_bytes(b'\xef\xbb\xbf\r\n"gpt-5.4" = { input = 1, output = 2.5 }\r\n')
    assert cost_of(home, "openai:gpt-5.4", 10**6, 10**6) == 3.5


@pytest.mark.parametrize("text", ["gpt-5.4 = {input = 1, output = 2}", "m = {input = -1, output = 2}", "m ="])
def test_a_bad_price_file_is_named_and_no_cost_is_guessed(home, text):
    prices_file(home).write_text(text)
    with pytest.raises(InputError, match=r"prices\.toml cannot be read"):
        own_prices(home)
    assert cost_of(home, "gpt-4o", 1, 1) is None


def test_totals_go_on_after_a_line_that_was_cut_short(home):
    record(home, Receipt(input_tokens=5))
    assert totals(home)["cost"] is None
    [day] = (home.path / "gateway" / "receipts").iterdir()
    day.write_bytes(day.read_bytes() + b'\n{"id": "cu')
    record(home, Receipt(input_tokens=7, cost=0.5))
    assert [receipt.input_tokens for receipt in receipts(home)] == [7, 5]
    assert totals(home).items() >= {"requests": 2, "input_tokens": 12, "cost": 0.5, "unpriced": 1}.items()
