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
        'password: str = "{}"',
        'token: Optional[str] | None = "{}"',
        'const apiKey: string = "{}";',
        "os.environ['API_KEY'] = '{}'",
        "define( 'DB_PASSWORD', '{}' );",
        'os.getenv("DB_PASSWORD", "{}")',
        "DB_PASSWORD_PROD={}",
        "API_KEY_2={}",
        "\x1b[01;31mPASSWORD\x1b[m={}",
        "run with DB_PASSWORD=ab&{} set",
        "A=1\r\nDB_PASSWORD=a;b)&c={}\r\nB=2",
        "- name: DB_PASSWORD\n  value: {}",
        "    11\t- name: DB_PASSWORD\n    12\t  value: '{}'",
        '{{"name": "DB_PASSWORD", "value": "{}"}}',
        r'{{"text": "- name: DB_PASSWORD\n  value: \"{}\""}}',
        "ENV DB_PASSWORD {}",
        r"FROM python\nENV DB_PASSWORD {}",
        "<password>{}</password>",
        "machine localhost login bob password {}",
        "machine api.example.com\n  login bob\n  password {}",
        "machine api.example.com password {} login bob",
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
        "token_count=5 PASSWORD_MIN_LENGTH=8 API_KEY_FILE=key.txt LED_PIN_2=4 token_2: the",
        "USE_AUTH=true\nDB_PASSWORD=$OTHER",
        "os.environ['API_KEY'] = key",
        'fields = ("password", "email")',
        "- name: DB_PASSWORD\n  valueFrom:\n- name: DB_HOST\n  value: db",
        "ENV PASSWORD_MIN_LENGTH 8",
        "<code>login <password> first</code> <password>${env.DB}</password>",
        "The machine needs password resets, and the default login and password are gone.",
        "login failed\npassword required",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert redact(text) == text


def test_a_value_ends_where_the_next_field_or_command_begins():
    assert redact("/a?token=x&page=2") == f"/a?token={MARK}&page=2"
    assert redact("export TOKEN=x&& make") == f"export TOKEN={MARK}&& make"
