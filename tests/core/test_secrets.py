import pytest

from stretto import holds_secret

PEM = "-----BEGIN EC PRIVATE KEY-----"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text", "secret"),
    [
        ("Prod.ENV", "", True),
        (".env.example", "A=1", False),
        ("id_ed25519", "", True),
        ("id_ed25519.pub", "ssh-ed25519 AAAA", False),
        ("account.json", f'{{"private_key": "{PEM}"}}', True),
        ("help.json", '{"help": "Set _password = x"}', False),
        ("server.key", "PuTTY-User-Key-File-3: ssh-rsa\nPrivate-Lines: 14", True),
        ("db.key", "db_password = abc", True),
        ("keys.py", PEM, False),
        (".npmrc", "_auth = abc", True),
        (".npmrc", "fund=false\r\n//npm.example/:_authToken=abc", True),
        (".npmrc", "@acme:registry=https://me:password@npm.example/", True),
        (".npmrc", "//npm.example/:_authToken=${TOKEN}\nregistry=https://npm.example:8443/@acme", False),
    ],
)
def test_which_files_hold_secrets(tmp_path, encoding, name, text, secret):
    (file := tmp_path / name).write_text(text, encoding=encoding)
    assert holds_secret(file) == secret
