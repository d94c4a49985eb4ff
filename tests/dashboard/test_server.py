from urllib.parse import urlsplit

import httpx2
import pytest


@pytest.fixture
def http(url):
    address, token = url.split("/?token=")
    with httpx2.Client(
        base_url=address, headers={"Authorization": f"Bearer {token}"}, trust_env=False
    ) as http:
        http.timeout = 90
        yield http


def test_the_printed_address_serves_the_page_on_loopback(url, genesis):
    answer = httpx2.get(url, trust_env=False, timeout=90)
    assert (urlsplit(url).hostname, answer.status_code) == ("127.0.0.1", 200)
    assert "<title>Genesis</title>" in answer.text
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    token = url.partition("token=")[2]
    assert not any(token in file.read_text() for file in (genesis.home / "daemons").glob("dashboard.*"))


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:8080", "Origin": "http://localhost:8080"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.rebound.example"}, 403),
        ({"Origin": "http://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_page_with_the_token_is_answered(http, headers, status):
    assert {http.get(path, headers=headers).status_code for path in ("/", "/api/goals/page")} == {status}


def test_a_get_changes_nothing(http):
    assert http.get("/api/actions/permit?realm=network&allowed=true").status_code == 405


@pytest.mark.parametrize(
    ("path", "body", "code"),
    [
        ("goals/apply", b"[", "bad_request"),
        ("goals/apply", b"[" * 100_000, "bad_request"),
        ("goals/apply", b'{"id": "\\ud800"}', "bad_request"),
        ("goals/apply", b'{"id": 7}', "bad_request"),
        ("goals/apply", b'{"id": "a", "more": 1}', "bad_request"),
        ("goals/apply", b" " * (2 << 20), "too_large"),
        ("goals/start", b'{"repo": "/a\\u0000"}', "no_repo"),
        ("goals/verify", b'{"repo": "here"}', "no_repo"),
        ("goals/verify", b'{"repo": "/a", "base": "\\u0000"}', "bad_request"),
        ("actions/permit", b'{"realm": "moon"}', "bad_request"),
        ("models/use", b'{"spec": "what:ever"}', "bad_model"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_input_is_named(http, path, body, code):
    answer = http.post(f"/api/{path}", content=body)
    assert (answer.status_code, answer.json()["error"]["code"]) == (400, code)
