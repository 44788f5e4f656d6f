import base64
import json

import pytest

from flockdeck.secrets.commits import MESSAGE, find_in_commits
from flockdeck.secrets.redaction import Scrubber
from flockdeck.secrets.rules import find_secrets
from tests.support.secrets import PRIVATE_KEY, RANDOM, TOKEN
from tests.support.trees import History

SECRETS = [
    TOKEN,
    "AKIA" + "Q7ZK2LM9XW4RT8BV",
    "AKIA" + "QZKLMXWRTBVNCHYJ",
    "auth_token: " + RANDOM.lower(),
    "sk-ant-api03-" + RANDOM,
    "glpat-" + RANDOM[:20],
    "xoxb-" + "1234567890-1234567890-" + RANDOM[:24],
    "sk_live_" + RANDOM[:24],
    "AIza" + RANDOM[:35],
    "SG." + RANDOM[:22] + "." + (RANDOM * 2)[:43],
    f'API_KEY = "{RANDOM}"',
    f"KEY = os.environ.get('API_KEY', '{RANDOM}')",
    f"const apiKey = process.env.API_KEY || '{RANDOM}';",
    f'const API_KEY: &str = "{RANDOM}";',
    f"ENV API_TOKEN {RANDOM}",
    f"<password>{RANDOM}</password>",
    f"https://discord.com/api/webhooks/123456789/{RANDOM}{RANDOM}",
    f"client-key-data: {base64.b64encode(PRIVATE_KEY.encode()).decode()}",
    f"aws_secret_access_key = {RANDOM}/AbC",
    f"postgres://app:{RANDOM}@db.internal.net/app",
    json.dumps({"private_key": PRIVATE_KEY}),
]


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path)
    base = history.commit({"README": "", "old/fixture": f"{TOKEN[:-1]}0"})
    history.found = lambda known={}: [
        (one.path, one.line, one.kind)
        for one in find_in_commits(history.git, "HEAD", [base], known)
    ]
    return history


@pytest.mark.parametrize("text", SECRETS)
def test_what_holds_a_landing_is_also_redacted(text):
    (secret,) = find_secrets(f"a = 1\n{text}\n")
    assert secret.start >= 6
    redacted = Scrubber({})(text)
    assert "[REDACTED" in redacted and RANDOM[:16] not in redacted


@pytest.mark.parametrize(
    "text",
    [
        'password = "hunter2"',
        "token = read_token_from_environment_2()",
        "postgres://postgres:postgres1@localhost:5432/test",
        "export GITHUB_TOKEN=ghp_" + "x" * 36,
        f'"integrity": "sha512-{RANDOM}{RANDOM}=="',
        f'"jsonwebtoken": ["jsonwebtoken@9", "sha512-{RANDOM}{RANDOM}=="]',
        "uses: actions/create-app-token@5d05e4f0c1a2b3c4d5e6f708192a3b4c5d6e7f80",
        'if "-----BEGIN RSA PRIVATE KEY-----" in text:',
        "commit 5d05e4f0c1a2b3c4d5e6f708192a3b4c5d6e7f80",
    ],
)
def test_ordinary_code_holds_nothing_up(text):
    assert find_secrets(text) == []


def test_a_secret_is_found_anywhere_in_a_very_long_line():
    for length in range(900, 1400, 37):
        text = f"{'a1 // ' * (length // 6)}{TOKEN} {'b' * 5000}"
        assert [text[one.start : one.end] for one in find_secrets(text)] == [TOKEN]


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"a.py": f"a = 1\n\nb = '{TOKEN}'"}, ("a.py", 3, "key")),
        ({"deploy/key.txt": PRIVATE_KEY}, ("deploy/key.txt", 1, "private key")),
        ({"id_rsa": "anything"}, ("id_rsa", 1, "private key")),
        ({"app/.env.local": "A=1"}, ("app/.env.local", 1, ".env file")),
        ({"a.ps1": f"x\r\n{TOKEN}".encode("utf-16")}, ("a.ps1", 2, "key")),
        ({"a": TOKEN, ".gitattributes": "* -diff"}, ("a", 1, "key")),
    ],
)
def test_a_secret_is_found_with_its_file_and_line(history, files, found):
    history.commit(files)
    assert history.found() == [found]


def test_templates_public_keys_and_moved_fixtures_are_no_secrets(history):
    moved = {"old/fixture": None, "new/fixture": f"more\n{TOKEN[:-1]}0"}
    history.commit({".env.example": "KEY=", "id_rsa.pub": "ssh-rsa AAAA", "env.py": "a", **moved})
    assert history.found() == []


def test_a_secret_that_a_later_commit_deletes_is_still_found(history):
    history.commit({"a": TOKEN})
    history.commit({"a": None})
    assert history.found() == [("a", 1, "key")]


def test_a_secret_is_found_in_a_message_and_in_what_a_merge_adds(history):
    history.git.run("switch", "-qc", "side")
    history.commit({"side": ""}, f"Log in\n\nwith {SECRETS[1]}")
    history.git.run("switch", "-q", "main")
    history.git.run("merge", "--no-ff", "--no-commit", "side")
    history.commit({"a": TOKEN})
    assert history.found() == [("a", 1, "key"), (MESSAGE, 3, "key")]


def test_a_value_of_the_environment_is_found_whatever_it_looks_like(history):
    history.commit({"a": "\nlogin('correct-horse-42')"})
    assert history.found({"correct-horse-42": "DB_PASSWORD"}) == [("a", 2, "value of DB_PASSWORD")]


def test_only_links_that_lead_out_are_found(history):
    (history.folder / "sub").mkdir()
    links = {"sub/in": "../README", "sub/out": "../../x", "absolute": "/etc", "git": ".git/config"}
    for name, destination in links.items():
        (history.folder / name).symlink_to(destination)
    history.commit({})
    assert [path for path, _, _ in history.found()] == ["absolute", "git", "sub/out"]
