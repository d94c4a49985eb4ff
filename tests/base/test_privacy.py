import pytest

from genesis_cluster.base.secrets.privacy import find_secrets, redact

# Each secret is put together here, so that no scanner takes this file for a leak.
RANDOM = "k3Jd9Xq2LmZp7Rt5Vb8Nc1Hy4Wf6Ga0Se2Ui"
KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{RANDOM}\n{RANDOM}==\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("context", "secret", "kind"),
    [
        ("id {} here", "AKIA" + "Q7XK2M9PLW4RT6ZB", "AWS access key"),
        ("use {}.", f"ghp_{RANDOM}", "GitHub token"),
        ("{}", f"sk-ant-api03-{RANDOM}", "Anthropic API key"),
        ("before\n{}\nafter", KEY, "private key"),
        ("cut off: {}", KEY.partition("\n-----END")[0], "private key"),
        ("jwt {}", f"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{RANDOM}", "JSON Web Token (JWT)"),
        ("postgres://app:{}@db/main", "p@ssw0rd", "password in a URL"),
        ("export DB_PASSWORD={}", "correcthorse", "password"),
        ('{{"password": "{}"}}', "hunter2", "password"),
        ("the admin password is {} for now", "Tr0ub4dor", "password"),
        ("aws_secret_access_key = {}", f"/{RANDOM}", "assigned credential"),
        ("DB_PASSWORD={} next", "$ecr3t;Pa(ss)&w0rd", "password"),
        ("export API_KEY={}", "lin_api_9f8e7d6c5b4a39281706f5e4", "assigned credential"),
        ("STRIPE_KEY={}", "9f8e7d6c5b4a39281706f5e4", "assigned credential"),
        ("password: {}", "Summer_2024", "password"),
        ("Server=db;Pwd={};Pooling=no", "Hx82kdPq9z", "password"),
        ("login --password {} -v", "Hx82kdPq9z", "password"),
        ("curl -s -u admin:{} localhost", "Hx82kdPq9z", "password"),
        ("mysql -u root -p{} shop", "Hx82kdPq9z", "password"),
        ("https://{}@git.example.com/a.git", "9f8e7d6c5b4a39281706f5e4", "token in a URL"),
        ("The staging password for admin is: {}", "Hx82kdPq9z", "password"),
        ("api_key: {}", "9f8e7d6c5b4a39281706f5e4", "assigned credential"),
        ("Authorization: Bearer {}", "abcdef123456abcdef", "authorization header"),
        ("try {} instead", RANDOM, "high-entropy string"),
    ],
)
def test_a_secret_is_named_and_only_it_is_taken_out(context, secret, kind):
    cleaned = redact(context.format(secret))
    assert cleaned == context.format(f"[redacted {kind}]")
    assert redact(cleaned) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "fixed in 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
        "request 123e4567-e89b-12d3-a456-426614174000 failed",
        "see /usr/lib/x86_64-linux-gnu/libQt5WebEngineCore.so.5 and src/v2/Api3Client/index",
        f"https://docs.example.com/d/{RANDOM}/edit",
        "AbstractSingletonProxyFactoryBean test_utf8_to_utf16le_with_bom_v2 MAX_HTTP2_FRAME_SIZE_BYTES",
        "password = os.environ['DB_PASSWORD']; token = lexer.next_token()",
        "API_KEY=$API_KEY PASSWORD=<your password> postgres://app:${PW}@db",
        "We run Qwen2.5-Coder-7B-Instruct-Q4_K_M and Meta-Llama-3-8B-Instruct-Q4_K_M",
        "undefined reference to _ZNSt6vectorIiSaIiEE9push_backERKi",
        "The token is base64-encoded, the access token is RS256-signed, and the password is SHA256 hashed",
        "CSRF_TOKEN=disabled SKIP_PASS=lint PRIMARY_KEY=user_id TOKEN=/run/secrets/token",
        "Unexpected token: 'utf8Decode'",
        "The password is stored in the vault, and the token is refreshed hourly.",
    ],
)
def test_hashes_paths_urls_and_identifiers_are_left_alone(text):
    assert find_secrets(text) == []


@pytest.mark.parametrize(
    "unit", ["a", "eyJ", "://a:", "password=", 'token="', "-----BEGIN PRIVATE KEY-----", "aB3-"]
)
def test_repetitive_text_does_not_hang_the_shield(unit):
    assert redact(unit * (200_000 // len(unit)) + "\nthe end.").endswith("the end.")
