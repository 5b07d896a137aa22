import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest
from happened import notices

from stretto import Command, UsageError, hookimpl
from stretto_sandbox import landlock, seatbelt
from stretto_sandbox.mechanism import Plan
from stretto_sandbox.policy import Access
from stretto_script.testing import call

KEY = "-----BEGIN PRIVATE KEY-----\nprivate-text\n-----END PRIVATE KEY-----\n"


def outputs(scratch, *lines, edit=True, **options):
    calls = [call("Bash", command=line, timeout_seconds=30) for line in lines]
    return [one.text for one in scratch.use(*calls, tools=["Bash", "Write"] if edit else ["Bash"], **options)]


def shout(*paths):
    """In capitals, because masking would hide a secret that the command did get."""
    return f"cat {' '.join(map(str, paths))} 2>/dev/null | tr a-z A-Z"


def python(code):
    return f"{sys.executable} -I -S - <<'END'\nimport os, socket\n{code}\nEND"


def connect(family, address):
    return python(f"socket.socket(socket.{family}).connect({address!r}); print('connected'.upper())")


def test_commands_write_to_the_workspace_and_nowhere_else(scratch, mechanism):
    kept = scratch.write("~/kept.txt", "kept")
    (scratch.root / "link").symlink_to(kept)
    outputs(
        scratch,
        "mkdir -p a/b && echo made > a/one && mv a/one a/b/two",
        f"touch ~/new ../new; echo lost > link; ln {kept} hard && echo lost > hard; rm {kept}",
        python(f"os.truncate('{kept}', 0)"),
    )
    assert (scratch.root / "a/b/two").read_text() == "made\n" and kept.read_text() == "kept"
    assert not (scratch.home / "new").exists() and not (scratch.root.parent / "new").exists()


def test_credentials_and_strettos_own_files_are_hidden(scratch, mechanism, monkeypatch):
    names = ".ssh/id .aws/credentials .netrc .npmrc .pypirc .git-credentials .config/gh/hosts.yml .stretto/x named.json"
    files = [scratch.write(f"~/{name}", "private-text\n") for name in names.split()]
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(files[-1]))
    (scratch.root / "link").symlink_to(files[0])
    plain = scratch.write("~/.config/plain", "plain\n")
    assert outputs(scratch, shout(*files, "link", plain)) == ["PLAIN\n"]


def test_package_mirrors_are_named_without_their_passwords(scratch, mechanism):
    pip = scratch.write("~/.config/pip/pip.conf", "index-url = https://me:private-text@example.com\n")
    lines = (
        "@org:registry=https://me:private-text@example.com",
        "//example.com/:_authToken=private-text",
        "_auth=private-text",
    )
    npm = scratch.write("~/.npmrc", "\n".join(lines))
    (read,) = outputs(scratch, shout(pip, npm, "$npm_config_userconfig"))
    assert "@ORG:REGISTRY=HTTPS://ME:@EXAMPLE.COM" in read and "PRIVATE-TEXT" not in read
    assert "INDEX-URL" in read or mechanism != "bubblewrap"


def test_the_user_can_open_more_paths(scratch, mechanism):
    scratch.write("~/.npmrc", "mirror\n")
    scratch.write("~/out/.keep")
    scratch.write("~/.stretto/config.yaml", "sandbox_readable: [~/.npmrc]\nsandbox_writable: [~/out, ~/missing]")
    outputs(scratch, "cp ~/.npmrc ~/out/copy; echo lost > ~/.npmrc")
    assert (scratch.home / "out/copy").read_text() == (scratch.home / ".npmrc").read_text() == "mirror\n"


def test_the_checkout_is_readable_from_a_worktree_but_for_its_secrets(scratch, mechanism):
    scratch.write(".gitignore", ".venv\n")
    scratch.commit()
    scratch.write(".git/info/exclude", "prod.env")
    names = ".env", "api/.env.local", "prod.env", "deploy/server.pem", "id_ed25519", "account.json"
    secrets = [scratch.write(name, KEY) for name in names]
    names = ".venv/lib/a.py", ".env.example", "sample.env", "deploy/ca.pem", "package.json", "../library/a.py"
    plain = [scratch.write(name, "plain\n") for name in names]
    where, read, _ = outputs(scratch, "pwd", shout(*secrets, *plain), f"touch {scratch.root}/new")
    assert Path(where.strip()).is_relative_to(scratch.home / ".stretto")
    assert read == "PLAIN\n" * 6 and not (scratch.root / "new").exists()


def test_a_committed_key_is_a_fixture(scratch, mechanism, in_place):
    fixture = scratch.write("tests/account.json", KEY)
    scratch.commit()
    assert outputs(scratch, shout(fixture), **in_place) == [KEY.upper()]


@pytest.mark.parametrize("edit", [True, False])
def test_git_can_be_read_without_its_tokens(scratch, mechanism, edit):
    scratch.write("a.txt", "old\n")
    scratch.write("large.lock", "line\n" * 400_000)
    scratch.commit()
    included = scratch.write("~/included", "[http]\n\textraHeader = Authorization: private-text\n")
    scratch.write("~/.gitconfig", "[github]\n\ttoken = private-text\n[user]\n\tname = Kept\n")
    scratch.git("remote", "add", "origin", "https://me:private-text@example.com/a.git")
    scratch.git("config", "include.path", str(included))
    read, config, other = outputs(
        scratch,
        "echo new > a.txt; git status --short; git diff | tail -1; git -C . log --format=%s",
        f"git config --list | tr a-z A-Z; {shout(scratch.root / '.git/config', '~/.gitconfig', included)}",
        "cd $TMPDIR; git init -q other; git -C other remote -v; git -C other log --all; echo fine",
        edit=edit,
    )
    assert (read, other) == (" M a.txt\n+new\nStart\n", "fine\n")
    assert "USER.NAME=KEPT" in config and "EXAMPLE.COM" in config and "PRIVATE-TEXT" not in config


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs Git LFS")
def test_git_can_compare_lfs_files(scratch, mechanism):
    scratch.commit()
    scratch.git("lfs", "install", "--local")
    scratch.git("lfs", "track", "*.bin")
    scratch.write("a.bin", "old\n")
    scratch.commit()
    assert outputs(scratch, "echo new > a.bin; git status --short") == [" M a.bin\n"]


def test_a_link_in_a_project_does_not_move_a_path_that_the_user_opened(scratch, mechanism):
    (scratch.root / "key").symlink_to(scratch.write("~/.ssh/id", "private-text"))
    assert outputs(scratch, shout("key"), sandbox_readable=["key"]) == ["(no output)"]


def test_in_place_git_and_secrets_are_protected_or_the_run_says_that_they_are_not(scratch, mechanism, in_place):
    scratch.commit()
    secret = scratch.write("api/.env", "PASSWORD=private-text\n")
    lines = "git status --short | grep -c fatal", "touch .git/hooks/pre-commit; mv .git old", shout(secret)
    status, _, read, _ = outputs(scratch, *lines, python("os.rename('api', 'moved')"), **in_place)
    assert status.startswith("0")
    if mechanism == "landlock":
        assert str(secret) in notices(scratch) and str(scratch.root / ".git") in notices(scratch)
    else:
        assert read == "(no output)" and secret.exists()
        assert (scratch.root / ".git/HEAD").exists() and not (scratch.root / ".git/hooks/pre-commit").exists()


def test_a_reviewer_can_build_and_test_but_nothing_reaches_the_files(scratch, mechanism):
    scratch.write("a.txt", "kept\n")
    scratch.write("node_modules/pad/index.js", "module\n")
    scratch.write(".env", "PASSWORD=private-text\n")
    before = sorted(scratch.root.rglob("*"))
    _, seen, _ = outputs(
        scratch,
        "mkdir build node_modules/.cache && echo built > build/out && echo changed > a.txt",
        shout("build/out", "a.txt", "node_modules/pad/index.js", ".env", scratch.root / ".env"),
        f"rm -rf node_modules/pad/* {scratch.root}/a.txt; touch {scratch.root}/new",
        edit=False,
    )
    assert seen == "BUILT\nCHANGED\nMODULE\n"
    assert sorted(scratch.root.rglob("*")) == before and (scratch.root / "a.txt").read_text() == "kept\n"


def test_a_read_only_command_sees_the_files_as_they_are_now_and_can_leave_a_report(scratch, mechanism):
    seen = []

    class Checks:
        @hookimpl
        def stretto_start(self, scope):
            for text in ("first", "second"):
                scratch.write("a.txt", text)
                scope.command(Command(f"cp a.txt {scope.scratch}/report; echo own > a.txt", writable=False))
                seen.append((scope.scratch / "report").read_text())

    scratch.plugins.append(Checks())
    outputs(scratch)
    assert seen == ["first", "second"]


def test_temporary_and_cache_folders_last_for_one_run(scratch, mechanism):
    flow = "steps: [{name: one, agent: coder}, {name: two, agent: supervisor}]"
    write = 'for d in "$TMPDIR" "$XDG_CACHE_HOME" "$npm_config_cache"; do mkdir -p $d; echo kept > $d/mark; done'
    read = "cat $TMPDIR/mark $XDG_CACHE_HOME/mark $npm_config_cache/mark 2>/dev/null; echo $XDG_CACHE_HOME"
    scratch.model.script(call("Bash", command=write), "Done.", call("Bash", command=read), "Done.")
    scratch.run(flow=flow)
    *marks, cache = scratch.model.requests[-1].messages[-1].text.split()
    assert marks == ["kept"] * 3 and not Path(cache).exists() and not (scratch.home / ".cache").exists()
    assert "kept" not in outputs(scratch, read)[0]


def test_what_users_keep_among_their_caches_is_still_found(scratch, monkeypatch):
    monkeypatch.delenv("CARGO_HOME", raising=False)
    scratch.write("~/.cargo/config.toml", "settings\n")
    scratch.write("~/.cache/ms-playwright/chromium", "browser\n")
    (output,) = outputs(scratch, "cat $CARGO_HOME/config.toml $XDG_CACHE_HOME/ms-playwright/chromium")
    assert output.split() == ["settings", "browser"]


def test_turning_the_network_off_without_the_sandbox_is_warned_of(scratch):
    outputs(scratch, "true", sandbox=False, network=False)
    assert "nothing keeps commands off the network" in notices(scratch)


def test_other_programs_temporary_files_are_hidden(scratch, mechanism):
    with tempfile.NamedTemporaryFile("w") as file:
        print("private-text", file=file, flush=True)
        assert outputs(scratch, shout(file.name)) == ["(no output)"]


def test_control_sockets_cannot_be_used(scratch, mechanism, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("HOME", folder)
        addresses = [f"{folder}/agent.sock", f"{folder}.sock", *([f"\0{folder}"] if sys.platform == "linux" else [])]
        servers = [socket.create_server(address, family=socket.AF_UNIX) for address in addresses]
        lines = [connect("AF_UNIX", address) for address in addresses]
        try:
            assert all("CONNECTED" in text for text in outputs(scratch, *lines, sandbox=False))
            confined = outputs(scratch, *lines)
        finally:
            os.remove(addresses[1])
            for server in servers:
                server.close()
    assert not any("CONNECTED" in text for text in confined[: 2 if "abstract" in notices(scratch) else 3])


def test_the_network_is_on_unless_switched_off(scratch, mechanism):
    if mechanism == "seatbelt":
        pytest.skip("Seatbelt leaves loopback open")
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(("127.0.0.1", 0))
        datagrams.setblocking(False)
        line = connect("AF_INET", server.getsockname())
        send = python(f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {datagrams.getsockname()})")
        own = python("s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname()); print(42)")
        assert outputs(scratch, line) == ["CONNECTED\n"]
        scratch.write(".stretto/config.yaml", "network: false")
        outside, _, inside = outputs(scratch, line, send, own)
        with pytest.raises(BlockingIOError):
            datagrams.recv(1)
    assert "CONNECTED" not in outside
    assert inside == "42\n" or "use loopback" in notices(scratch)


@pytest.mark.parametrize("mechanism", ["landlock"], indirect=True)
def test_an_older_kernel_without_namespaces_refuses_sockets_and_says_so(scratch, mechanism, monkeypatch):
    monkeypatch.setattr(landlock.restrict, "version", lambda: 3)
    monkeypatch.setattr(landlock.Landlock, "_can_unshare", False)
    lines = [python(f"socket.socket(socket.{family})") for family in ("AF_INET", "AF_INET6", "AF_UNIX")]
    assert all("PermissionError" in text for text in outputs(scratch, *lines, network=False))
    assert all(words in notices(scratch) for words in ("use loopback", "Unix sockets", "signal your"))


def test_a_secret_among_very_many_files_is_hidden(scratch, mechanism):
    scratch.write(".gitignore", "data\n")
    scratch.commit()
    folder = "/".join(["data", *["long" * 50] * 4])
    secret, plain = scratch.write(f"{folder}/.env", "private-text"), scratch.write(f"{folder}/plain", "plain")
    # Together, their paths are longer than a program's arguments may be.
    for number in range(3000):
        (secret.parent / str(number)).touch()
    assert outputs(scratch, shout(secret, plain)) == ["PLAIN"]


def test_thousands_of_keys_in_a_folder_are_hidden_together(scratch, mechanism):
    scratch.write(".gitignore", "keys\n")
    scratch.commit()
    keys = [scratch.write(f"keys/{number}.pem", KEY) for number in range(3500)]
    assert outputs(scratch, shout(keys[0], keys[-1], scratch.write("keys/../plain", "plain").resolve())) == ["PLAIN"]


def test_strettos_process_is_out_of_reach(scratch, mechanism):
    line = f"kill -0 {os.getpid()} 2>/dev/null && echo signalled; head -c 9 /proc/{os.getpid()}/environ 2>/dev/null; :"
    (seen,) = outputs(scratch, f"readlink /proc/$PPID/fd/0; {line}")
    assert seen == "(no output)" or "signal your" in notices(scratch)


def test_what_test_suites_need_still_works(scratch, mechanism):
    code = (
        "import asyncio, multiprocessing; asyncio.run(asyncio.sleep(0)); multiprocessing.Lock(); os.openpty(); print(1)"
    )
    assert outputs(scratch, python(code), "cat <(echo a) > /dev/stdout; ls / ~ > /dev/null") == ["1\n", "a\n"]


@pytest.mark.parametrize(
    "line", ["sandbox_readable: [~/.ssh]", "sandbox_writable: [/]", "pass_env: [A]", "runner: local"]
)
def test_a_project_cannot_open_anything(scratch, line):
    scratch.write(".stretto/config.yaml", line)
    with pytest.raises(UsageError, match="a project cannot set"):
        scratch.run(agent="coder")


@pytest.mark.parametrize(("key", "tight"), [("sandbox", True), ("network", False)])
def test_a_project_can_only_tighten(scratch, key, tight):
    for user, project in ((tight, not tight), (not tight, tight)):
        scratch.write("~/.stretto/config.yaml", f"{key}: {user}")
        scratch.write(".stretto/config.yaml", f"{key}: {project}")
        assert scratch.project().settings.values[key] is tight


@pytest.mark.parametrize("mechanism", ["landlock"], indirect=True)
def test_with_no_mechanism_a_run_that_needs_commands_stops_at_the_start(scratch, mechanism, monkeypatch):
    monkeypatch.setattr(landlock.restrict, "version", lambda: 0)
    with pytest.raises(UsageError, match=r"(?s)no namespaces here.*--no-sandbox"):
        scratch.run(agent="coder")
    assert not scratch.model.requests
    scratch.use(tools=["Read"])
    assert outputs(scratch, "echo free", sandbox=False) == ["free\n"]


def test_seatbelts_profile_quotes_paths_and_lets_the_deepest_rule_win():
    rules = {Path("/"): Access.READ, Path('/a "b"'): Access.WRITE, Path('/a "b"/.env'): Access.SECRET}
    lines = seatbelt.profile(Plan(rules, False, Path("/t"), {}, Path("/e"), Path("/w"))).splitlines()
    allowed = lines.index(r'(allow file-write* network-outbound (subpath "/a \"b\""))')
    assert allowed < lines.index(r'(deny file-read-data (subpath "/a \"b\"/.env"))')
    assert lines[-1] == seatbelt.LOOPBACK
