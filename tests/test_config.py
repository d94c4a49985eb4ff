import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.config import load_settings, save_setting
from genesis_cluster.errors import InputError


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


def test_flags_override_variables_which_override_the_file(home, monkeypatch):
    home.config.write_text("seed = 1\nmax_seconds = 1\nmemory_mb = 1\n")
    monkeypatch.setenv("GENESIS_SEED", "2")
    monkeypatch.setenv("GENESIS_MAX_SECONDS", "2")
    settings = load_settings(home, seed=3, max_seconds=None)
    assert (settings.seed, settings.max_seconds, settings.memory_mb) == (3, 2, 1)


def test_a_file_as_windows_saves_it_reads_the_same(home):
    home.config.write_bytes(b'\xef\xbb\xbf\r\nMax-Seconds = 5\r\n\r\nsandbox = "Landlock"\r\n')
    settings = load_settings(home)
    assert (settings.max_seconds, settings.sandbox) == (5, "landlock")


def test_a_list_in_a_variable_is_separated_by_commas(home, monkeypatch):
    monkeypatch.setenv("GENESIS_FALLBACK_MODELS", "ollama:a, embedded")
    assert load_settings(home).fallback_models == ["ollama:a", "embedded"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (b"max_second = 5", "Did you mean 'max_seconds'"),
        (b"max_seconds = -1", "'max_seconds' in .*config.toml cannot be -1"),
        (b"max_seconds = nan", "cannot be nan"),
        (b"model = none", "not valid TOML"),
        ('model = "none"'.encode("utf-16"), "Save it as UTF-8"),
        (b"_env_file = 1", "is not a setting"),
    ],
)
def test_a_bad_file_is_explained(home, text, complaint):
    home.config.write_bytes(text)
    with pytest.raises(InputError, match=complaint):
        load_settings(home)


def test_a_bad_value_is_blamed_on_where_it_came_from(home, monkeypatch):
    with pytest.raises(InputError, match="--max-tokens cannot be -1"):
        load_settings(home, max_tokens=-1)
    monkeypatch.setenv("GENESIS_WORKERS", "many")
    with pytest.raises(InputError, match="GENESIS_WORKERS cannot be 'many'"):
        load_settings(home)


def test_saving_a_setting_keeps_the_others_and_the_comments(home):
    home.config.write_text('# mine\nseed = 7\nModel = "embedded"\n')
    save_setting(home, "model", "none")
    assert home.config.read_text() == '# mine\nseed = 7\nModel = "none"\n'
