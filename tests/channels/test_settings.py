import pytest

from genesis_cluster.base.home import Home
from genesis_cluster.errors import InputError
from genesis_cluster.frontends.channels.settings import file_of, load_channels

MAIL = '[email]\nhost = "mx.example.org"\nfrom = "a@example.org"\nto = "b@example.org"\n'
IMAP = '[imap]\nhost = "h"\nuser = "a"\npassword = "hunter2"\nfolder = "F"\n'


def load(folder, text, **environ):
    file_of(Home(folder)).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_channels(Home(folder), environ)


def test_every_channel_is_off_by_default(tmp_path):
    assert not load_channels(Home(tmp_path), {}).any


def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path):
    clean = load(tmp_path, '[telegram]\ntoken = "1:a"\nusers = [7]\nevents = ["goal_ended"]')
    typed = '\ufeff[Telegram]\r\n\r\nTOKEN = "${BOT}"\r\nUsers = "7"\r\nevents = "Goal-Ended"\r\n'
    assert load(tmp_path, typed, BOT="1:a\n") == clean
    assert load_channels(Home(tmp_path), None).telegram.users == [7]


def test_a_password_from_a_file_loses_its_line_ending_and_keeps_its_spaces(tmp_path):
    email = load(tmp_path, MAIL + 'user = "a"\npassword = "${WORD}"', WORD=" a ${b} \r\n").email
    assert email.password.get_secret_value() == " a ${b} "


@pytest.mark.parametrize(
    ("line", "smtp", "imap"),
    [
        ("", "starttls", "tls"),
        ("port = 465", "tls", "tls"),
        ('port = "143"', "starttls", "starttls"),
        ('port = 465\nsecurity = "starttls"', "starttls", "starttls"),
    ],
)
def test_a_well_known_port_implies_its_security(tmp_path, line, smtp, imap):
    channels = load(tmp_path, f'{MAIL}{line}\n{IMAP}{line}\n[repos.shop]\npath = "/shop"')
    assert (channels.email.security, channels.imap.security) == (smtp, imap)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[telegram]\ntoken = "hunter2"', "telegram.token in"),
        ('[telegram]\ntoken = "${BOT}"', "BOT is not set"),
        ('[telegram]\ntokn = "hunter2"', "did you mean 'token'"),
        ("[telegram]\nusers = [7]", "it is missing"),
        ('[telegram]\ntoken = "1:hunter2"\nusers = ["@me"]', "telegram.users"),
        ('[telegram]\ntoken = "1:hunter2"\nusers = [true]', "telegram.users"),
        ('[telegram]\ntoken = "1:hunter2"\nusers = [-100]', "greater than 0"),
        ('[telegram]\ntoken = "1:hunter2"\napi = "http://example.org"', "unencrypted"),
        ('[[telegram]]\ntoken = "1:hunter2"', "single [brackets]"),
        ("[telegram]\ntoken = hunter2", "line 2"),
        ('[webhook]\nurl = "file:///hunter2"', "https://example.org/hook"),
        ('[webhook]\nurl = "https://example.org:x/hunter2"', "port"),
        ('[webhook]\nurl = "https://example.org"\nevents = ["all"]', "goal_ended"),
        (MAIL + 'user = "a"\npassword = "hunter2"\nsecurity = "none"', "unencrypted"),
        (MAIL + 'password = "hunter2"', "go together"),
        (MAIL.replace("b@example.org", "b@example.org\\nBcc: c@example.org"), "email.to"),
        (MAIL + 'user = "a"\npassword = "hunter2é"', "ASCII"),
        (MAIL + "port = 0", "email.port"),
        (MAIL.replace("a@example.org", "${ME}"), "write this one out"),
        (IMAP.replace('"a"', '"${ME}"'), "write this one out"),
        ('[repos.shop]\npath = "${HOME}/shop"', "write this one out"),
        ('[webhook]\nurl = "https://example.org/hunter2/${KEY}"', "the whole value"),
        ('[webhook]\nurl = "https://a:hunter2@example.org"\ntoken = "t"', "either a token"),
        (IMAP.replace('"h"', '"imap..example.org"'), "imap.host"),
        (IMAP, "[repos.NAME]"),
        ('[repos.shop]\npath = "shop"', "begin with /"),
        (MAIL.encode("utf-16"), "UTF-8"),
        pytest.param("a = " + "[" * 5000, "not valid TOML", id="nested"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_quoted(tmp_path, text, cause):
    with pytest.raises(InputError) as refusal:
        load(tmp_path, text)
    message = refusal.value.message.replace(str(tmp_path), "")
    assert cause in message and "hunter2" not in message
