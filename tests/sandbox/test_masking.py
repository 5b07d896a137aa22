import json
import random
import string

import pytest
from attrs import frozen

from stretto import hookimpl, setting, tool
from stretto_sandbox.masking import MASK
from stretto_script.testing import call

KEY = "not-a-real-key-0123456789"
PEM_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"


@frozen
class TrackerSettings:
    tracker: dict[str, str] = setting({}, "How to reach the tracker.")


class Echo:
    @hookimpl
    def stretto_settings(self):
        return [TrackerSettings]

    @hookimpl
    def stretto_tools(self):
        return [tool(lambda text: text, name="echo", access="read")]


@pytest.fixture
def shown(scratch, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    scratch.plugins.append(Echo())
    return lambda *texts, **options: [
        one.text for one in scratch.use(*(call("echo", text=t) for t in texts), **options)
    ]


@pytest.mark.parametrize("sandbox", [True, False])
def test_secrets_from_the_environment_settings_and_checkout_are_masked(scratch, shown, sandbox):
    scratch.write("~/.stretto/config.yaml", "tracker: {Authorization: Bearer from-settings-1, user: from-settings-2}")
    lines = [
        "export DB_PASSWORD='with space 1'",
        'JWT_SECRET = "quoted#2-value"  # note',
        "API_TOKEN=bare-value-3 # note",
        "STRIPE=sk_test_4eC39HqLyjWDarjtT1zdp7dc",
        "DATABASE_URL=postgres://app:in-a-url-5@db/app",
    ]
    scratch.write("api/.env", b"\xef\xbb\xbf" + "\r\n".join(lines).encode())
    scratch.write("server.key", f"-----BEGIN PRIVATE KEY-----\n{PEM_LINE}\n-----END PRIVATE KEY-----\n")
    scratch.write("account.json", json.dumps({"key": f"-----BEGIN PRIVATE KEY-----\n{PEM_LINE[::-1]}\n"}))
    secrets = [KEY, "from-settings-1", "with space 1", "quoted#2-value", "bare-value-3", lines[3][7:], "in-a-url-5"]
    assert shown(",".join([*secrets, PEM_LINE, PEM_LINE[::-1], "from-settings-2"]), sandbox=sandbox) == [
        f"{MASK}," * 9 + "from-settings-2"
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_env_file_is_masked_however_it_was_typed_or_saved(scratch, shown, encoding):
    forms = ["export A_KEY={}", "B_KEY={}\t# note", "# C_KEY={}", "D_KEY: {}", "E_KEY=`{}`", 'F_KEY="{}"']
    values = [*(f"private-{number}" for number in range(5)), 'private-\\"5']
    first, *rest = map(str.format, forms, values)
    scratch.write(".env", "\r\n".join([first, 'FOLDER="C:\\"', *rest]).encode(encoding))
    assert shown(",".join(values)) == [",".join([MASK] * 6)]
    printed = scratch.use(call("Bash", command="cat .env"), sandbox=False)[0].text
    assert printed.count(MASK) == 6 and "private" not in printed.replace("\0", "")


def test_a_providers_key_is_masked_under_any_name(shown, monkeypatch):
    monkeypatch.setenv("WORK", f"sk-{KEY[::-1]}")
    assert shown(f"sk-{KEY[::-1]}") == [MASK]


def test_ordinary_words_are_not_masked(scratch, shown, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", str(scratch.home))
    scratch.write(".env", "PASSWORD=postgres\nKEY=test\nAUTH_URL=http://localhost:3000\nAPP=my-shop-backend\nTOKEN=\n")
    scratch.write(".env.example", "API_KEY=your-key-here")
    text = f"postgres test http://localhost:3000 my-shop-backend your-key-here {scratch.home}"
    assert shown(text) == [text]


def test_passwords_in_urls_are_masked_and_placeholders_are_not(shown):
    urls = ["https://me:{}@host/a", "redis://:{}@host:6379", "'amqp://me%40x:{}@host'"]
    cases = [(url.format(password), url.format(MASK)) for url in urls for password in ("pw", "p@ss:word")]
    token = "https://ghp_0123456789abcdefghij"
    cases += [(f"{token}{filler}@host", f"https://{MASK}@host") for filler in ("", ":", ":x", ":x-oauth-basic")]
    plain = "http://host:80/a@b http://host:80?to=a@b ssh://git@host x://u:${PASSWORD}@h x://u:{pw}@h x://u:%s@h"
    cases += [(plain, plain), (cases[0][1], cases[0][1])]
    assert shown(*(given for given, _ in cases)) == [wanted for _, wanted in cases]


def test_any_secret_in_any_text_is_masked(shown, monkeypatch):
    chance = random.Random(1)
    alphabet = string.ascii_letters + string.digits + string.punctuation
    secrets = ["x9" + "".join(chance.choices(alphabet, k=chance.randint(8, 60))) for _ in range(40)]
    secrets += [secret + "-longer" for secret in secrets[:5]]
    for number, secret in enumerate(secrets):
        monkeypatch.setenv(f"SECRET_{number}", secret)
    picked = chance.choices(secrets, k=200)
    assert shown(" é\n".join(picked)) == [" é\n".join([MASK] * 200)]


@pytest.mark.parametrize("unit", ["://", "://a:", "a:", "a", "@"])
def test_awkward_text_of_a_megabyte_is_got_through(scratch, shown, unit):
    text = "x://" + unit * (900_000 // len(unit))
    scratch.write(".env", f"A={text}\n{text}")
    assert shown(text)[0].startswith("x://")


def test_the_cut_in_long_output_shows_no_part_of_a_secret(scratch, monkeypatch):
    monkeypatch.setenv("LONG_TOKEN", "Zq9" * 100)
    (result,) = scratch.use(call("Bash", command="yes $LONG_TOKEN | head -9000"), pass_env=["LONG_TOKEN"])
    assert MASK in result.text and "Zq" not in result.text


def test_a_mask_is_never_written_back(scratch, shown):
    config, notes = scratch.write("config.txt", f"key: {KEY}\nport: 1\n"), scratch.write("notes.txt", f"{MASK} 1")
    _, *refused, around, own = scratch.use(
        call("Read", file_path="config.txt"),
        call("Write", file_path="config.txt", content=f"key: {MASK}\nport: 2\n"),
        call("Edit", file_path="config.txt", old_string="port: 1", new_string=f"copy: {MASK}"),
        call("Bash", command=f"echo 'key: {MASK}' > config.txt"),
        call("Edit", file_path="config.txt", old_string="port: 1", new_string="port: 3"),
        call("Edit", file_path="notes.txt", old_string=f"{MASK} 1", new_string=f"{MASK} 2"),
    )
    assert all(one.is_error and "stands for a secret" in one.text for one in refused)
    assert not (around.is_error or own.is_error)
    assert (config.read_text(), notes.read_text()) == (f"key: {KEY}\nport: 3\n", f"{MASK} 2")


def test_file_tools_cannot_open_what_commands_cannot(scratch):
    secret = scratch.write(".env", "NOTE=private\n")
    (scratch.root / "link").symlink_to(secret)
    scratch.write(".env.example", "NOTE=\n")
    *refused, null, example = scratch.use(
        call("Read", file_path=".env"),
        call("Read", file_path="link"),
        call("Grep", pattern="NOTE", path=str(secret)),
        call("Edit", file_path="./.env", old_string="private", new_string="lost"),
        call("Read", file_path="a\0b"),
        call("Read", file_path=".env.example"),
    )
    assert all(one.is_error and "sandbox_readable" in one.text for one in refused)
    assert null.is_error and not example.is_error
    assert "NOTE=private" in scratch.use(call("Read", file_path=".env"), sandbox_readable=[".env"])[0].text


def test_a_search_shows_no_credential_even_when_the_project_is_the_home_folder(scratch, monkeypatch):
    scratch.write(".env", "PASSWORD=short\n")
    scratch.write("sub/.netrc", "machine example.com password private-text\n")
    (inside,) = scratch.use(call("Grep", pattern="password", ignore_case=True))
    assert "short" not in inside.text and "private-text" not in inside.text
    monkeypatch.setenv("HOME", str(scratch.root))
    scratch.write(".aws/credentials", "password = private-text\n")
    scratch.write("code/a.py", "password = None\n")
    whole, part = scratch.use(call("Grep", pattern="password"), call("Grep", pattern="password", path="code"))
    assert whole.is_error and "private-text" not in whole.text and "password = None" in part.text
