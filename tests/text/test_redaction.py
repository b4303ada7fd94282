import pytest

from corecall.text.redaction import MARK, redact

SECRET = "Tr0ub4dor"


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD={} make seed",
        "export STRIPE_KEY='{}'",
        '{{"apiKey": "{} and more", "city": "Leeds"}}',
        '{{\\"client_secret\\": \\"{}\\"}}',
        "psql postgres://app:{}@db/shop",
        "curl -H 'Authorization: Bearer {}' localhost",
        "curl -s -u admin:{} localhost",
        "GET /hook?id=7&token={}&page=2",
        "Set-Cookie: session={}; Path=/",
        "mysql -u root -p{} shop",
        "deploy --api-token {} --dry-run",
        "aws configure set aws_secret_access_key {}",
        "ALTER USER app WITH PASSWORD '{}';",
        "found ghp_{}0123456789 in the history",
        "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----",
        "loaded {}x7Qp2LmZ9aKd4Wn8Rt5YbC3e",
    ],
)
def test_a_secret_is_taken_out(text):
    cleaned = redact(text.format(SECRET))
    assert SECRET not in cleaned
    assert MARK in cleaned
    assert redact(cleaned) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "git show 9fceb02d0ae598e95dc970b74767f19372d61af8",
        "docker run -p 8080:80 -u 1000:1000 shop",
        "mkdir -p build && cd build",
        "curl -H 'Authorization: Bearer $TOKEN' localhost",
        "PASSWORD=${DB_PASSWORD} max_tokens=400",
        "def login(password: str): return token == other",
        "grep -rn password src/auth",
        "request 123e4567-e89b-12d3-a456-426614174000 at 1767225600000000",
        "class AbstractSingletonProxyFactoryBeanForOAuth2Clients",
        "pip install sk-learn-helpers-extra",
        "PASS tests/auth.test.ts",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert redact(text) == text
