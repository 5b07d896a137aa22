import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from stretto import Command, Interrupted, Run, UsageError, hookimpl
from stretto_sandbox import restrict
from stretto_script.testing import call
from stretto_shell import is_secret_name

# A lock shows from outside any sandbox whether the process that took it is still alive.
HOLD = "import fcntl, os, time; os.setsid(); fcntl.flock(f := open('lock', 'w'), 2); open('held', 'w'); time.sleep(60)"
DAEMON = f'({sys.executable} -c "{HOLD}" &); until [ -e held ]; do sleep 0.01; done'
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")


@pytest.fixture(autouse=True, params=["local", "sandbox", "landlock"])
def runner(request, scratch, monkeypatch):
    if request.param == "landlock":
        if sys.platform != "linux" or restrict.version() < restrict.TRUNCATE_SINCE:
            pytest.skip("this machine has no Landlock")
        # A bubblewrap that fails leaves Landlock.
        (scratch.home / "bwrap").symlink_to("/bin/false")
        monkeypatch.setenv("PATH", f"{scratch.home}{os.pathsep}{os.environ['PATH']}")
    scratch.write("~/.stretto/config.yaml", "runner: local" if request.param == "local" else "")


def bash(command, **options):
    return call("Bash", command=command, **options)


def use(scratch, *calls, **options):
    return scratch.use(*calls, tools=["Bash", "Write"], **options)


def is_held(scratch):
    with open(scratch.root / "lock") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def at_start(scratch, function):
    """Gives what `function(scope)` returns, in a run that does nothing else."""
    results = []

    class Plugin:
        @hookimpl
        def stretto_start(self, scope):
            results.append(function(scope))

    scratch.plugins.append(Plugin())
    scratch.use(tools=["Bash"])
    return results[0]


def test_output_and_exit_codes(scratch):
    good, bad, killed = use(scratch, bash("echo out; echo err >&2"), bash("echo no; exit 3"), bash("kill -9 $$"))
    assert (good.text, good.is_error) == ("out\nerr\n", False)
    assert (bad.text, bad.is_error) == ("no\n\n[Exit code 3]", True)
    assert killed.text == "[Exit code 137]"


def test_each_command_starts_afresh_in_the_workspace(scratch):
    _, second = use(scratch, bash("cd /; export LEFT=over"), bash("echo $PWD ${LEFT:-nothing}"))
    assert second.text == f"{scratch.root} nothing\n"


def test_there_is_no_input_terminal_pager_or_editor(scratch):
    scratch.commit()
    line = "cat; read answer || echo ended; (: </dev/tty) 2>/dev/null || echo none; git -p log --format=%s"
    (result,) = use(scratch, bash(line, timeout_seconds=20))
    assert result.text == "ended\nnone\nStart\n"


def test_a_background_child_that_holds_the_pipe_neither_delays_nor_spoils_later_results(scratch):
    chatter = "(until [ -e go ]; do sleep 0.01; done; seq 100000; touch logged; sleep 60) & echo started"
    later = "touch go; until [ -e logged ]; do sleep 0.01; done; echo later"
    results = use(scratch, bash(chatter, timeout_seconds=20), bash(later, timeout_seconds=20))
    assert [one.text for one in results] == ["started\n", "later\n"]


def test_a_timeout_ends_the_whole_group_and_keeps_the_output(scratch):
    stubborn = "trap '' TERM; echo early; (while :; do echo >> ticks; sleep 0.01; done &) | cat"
    first, second = use(scratch, bash(stubborn, timeout_seconds=0.5), bash("rm ticks; sleep 0.2; ls"))
    assert first.is_error and first.text.startswith("early\n\n[Stopped after 0.5 s.")
    assert second.text == "(no output)"


def test_long_output_keeps_both_ends_and_counts_the_rest(scratch):
    (result,) = use(scratch, bash("seq 1000000"))
    whole = sum(len(str(number)) + 1 for number in range(1, 1000001))
    assert result.text.startswith("1\n2\n") and result.text.endswith("\n1000000\n")
    assert f"[{whole - 30000:,} characters left out" in result.text


def test_endless_output_is_never_held(scratch):
    result = at_start(scratch, lambda scope: scope.shell.run(Command("yes | tr -d '\\n'", 0.5)))
    assert result.exit_code is None and len(result.output) < 400_000 < result.omitted


def test_odd_commands_get_results(scratch):
    calls = bash("printf 'a\\377b'"), bash("echo \0"), bash(""), bash("true", timeout_seconds=120000), bash("echo é")
    binary, null, empty, milliseconds, accent = use(scratch, *calls)
    assert (binary.text, empty.text, accent.text) == ("a\ufffdb", "(no output)", "é\n")
    assert null.is_error and "null" in null.text
    assert milliseconds.is_error and "milliseconds" in milliseconds.text


def test_a_command_longer_than_the_system_takes_is_an_error_and_the_next_one_runs(scratch):
    long, short = use(scratch, bash(f": {'x' * 2_000_000}"), bash("echo fine"))
    assert long.is_error and "too long" in long.text and short.text == "fine\n"


@linux_only
def test_a_daemon_lasts_for_the_step_and_no_longer(scratch):
    seen = []
    scratch.model.respond = lambda request: (
        bash(DAEMON) if len(request.messages) == 1 else seen.append(is_held(scratch)) or "[CODER:DONE]"
    )
    assert scratch.run(agent="coder").outcome == "completed"
    assert seen == [True] and not is_held(scratch)


@linux_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_stretto(scratch, number, monkeypatch):
    (temporary := scratch.home / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    replies = [{"calls": [{"tool": "Bash", "arguments": {"command": f"{DAEMON}; sleep 60"}}]}]
    script = scratch.write("~/script.json", json.dumps(replies))
    command = [sys.executable, "-m", "stretto", "run", "x", "-a", "coder", "-m", f"script:{script}"]
    with subprocess.Popen(command, start_new_session=True) as run:
        wait_until((scratch.root / "held").exists)
        assert is_held(scratch)
        # As a terminal does, to the whole group.
        os.killpg(run.pid, number)
    if number == signal.SIGKILL:
        wait_until(lambda: not (is_held(scratch) or os.listdir(temporary)))
    else:
        assert run.returncode == 130 and not (is_held(scratch) or os.listdir(temporary))


@linux_only
def test_a_launched_command_ends_when_its_caller_has_gone(scratch):
    def abandon(scope):
        launch = scope.shell.launch(Command(f"{DAEMON}; sleep 60"))
        with subprocess.Popen(launch.argv, env=launch.env, cwd=launch.folder, stdout=subprocess.PIPE) as process:
            wait_until((scratch.root / "held").exists)
            process.stdout.close()
            process.wait(20)

    at_start(scratch, abandon)
    assert not is_held(scratch)


@linux_only
@pytest.mark.parametrize("name", ["KILL", "STOP"])
def test_a_command_that_ends_its_keeper_fails_and_the_next_one_runs(scratch, name):
    # Under bubblewrap the keeper is the first process, which no command can end.
    line = f"[ $PPID = 1 ] && kill -{name} 1 && exit; {DAEMON}; kill -{name} $PPID; sleep 60"
    first, second = use(scratch, bash(line), bash("flock -n lock echo free"))
    assert first.text == "(no output)" or (first.is_error and "killed or stopped" in first.text)
    assert second.text == "free\n"


def test_a_background_job_that_has_ended_is_gone_for_the_next_command(scratch):
    wait = "kill $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done"
    assert not use(scratch, bash("sleep 60 & echo $! > pid"), bash(wait, timeout_seconds=20))[1].is_error


def test_ordinary_signals_leave_the_keeper_alone(scratch):
    (result,) = use(scratch, bash("kill $PPID; kill -INT $PPID; yes | head -1; sleep 9 & kill $!; wait $!; echo $?"))
    assert result.text.startswith("y\n") and result.text.endswith("143\n")


def test_a_closed_shell_ends_its_command_and_starts_no_other(scratch):
    def close_while_running(scope):
        shell = scope.shell
        results = []
        thread = threading.Thread(target=lambda: results.append(shell.run(Command("touch began; sleep 60"))))
        thread.start()
        wait_until((scratch.root / "began").exists)
        shell.__exit__()
        thread.join(10)
        with pytest.raises(Interrupted):
            shell.run(Command("true"))
        return results[0].exit_code

    assert at_start(scratch, close_while_running) == 137


def test_a_cancel_at_any_moment_ends_the_run(scratch):
    for delay in (0, 0.01, 0.03):
        run = Run.new(scratch.project(), "Work", agent="coder")
        scratch.model.respond = lambda _, run=run, delay=delay: (
            threading.Timer(delay, run.cancel).start() or bash("sleep 60")
        )
        assert run.execute().outcome == "interrupted"


def test_commands_of_one_shell_can_run_side_by_side(scratch):
    def meet(scope):
        waiting = threading.Thread(target=scope.command, args=[Command("touch a; until [ -e b ]; do sleep 0.01; done")])
        waiting.start()
        result = scope.command(Command("until [ -e a ]; do sleep 0.01; done; touch b", 20))
        waiting.join()
        return result.exit_code

    assert at_start(scratch, meet) == 0


def test_secrets_stay_out_of_the_environment_unless_passed_on(scratch, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "NPM_TOKEN", "PLAIN"):
        monkeypatch.setenv(name, "value")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:hunter2@db/app")
    monkeypatch.setenv("SSH_CLIENT", "127.0.0.1 1 22")
    scratch.write("~/.bashrc", "export FROM_BASHRC=value")
    monkeypatch.setenv("WORK", "sk-ant-not-a-real-key-0123456789")
    for name in ("OPENAI_API_KEY", "COPY"):
        monkeypatch.setenv(name, "not-a-real-key-0123456789")
    line = 'echo "$ANTHROPIC_API_KEY$WORK$COPY|$DATABASE_URL|$FROM_BASHRC|$NPM_TOKEN|$PLAIN"'
    assert use(scratch, bash(line), pass_env=["NPM_TOKEN"])[0].text == "|||value|value\n"


def test_a_variable_to_pass_on_that_could_never_match_is_an_error(scratch):
    scratch.write("~/.stretto/config.yaml", "pass_env: A_TOKEN, B_TOKEN")
    with pytest.raises(UsageError, match="pass_env takes a list"):
        scratch.run(agent="coder")


def test_the_runs_environment_is_read_at_each_command_and_lies_below_the_commands(scratch):
    def twice(scope):
        command = Command("echo $A$B", env={"B": "own"})
        first = scope.command(command)
        scope.record("environment", {"A": "run-", "B": "run"})
        return first.output, scope.command(command).output

    assert at_start(scratch, twice) == ("own\n", "run-own\n")


def test_a_launched_command_has_the_callers_pipes(scratch):
    def converse(scope):
        launch = scope.shell.launch(Command("tr a-z A-Z; exit 5"))
        return subprocess.run(launch.argv, env=launch.env, cwd=launch.folder, input=b"hello", capture_output=True)

    done = at_start(scratch, converse)
    assert (done.stdout, done.returncode) == (b"HELLO", 5)


def test_which_names_look_secret():
    secret = "GH_TOKEN AWS_ACCESS_KEY_ID PGPASSWORD MYSQL_PWD SSH_AUTH_SOCK npm_config__authToken SENTRY_DSN api_key"
    secret += " OPENAIKEY stripeKey SMTPPASS DBPWD SSHPASS BW_SESSION OP_SESSION_work"
    plain = "DESKTOP_SESSION PATH PWD GIT_AUTHOR_NAME TOKENIZERS_PARALLELISM KEYBOARD MONKEY max_tokens COMPASS"
    plain += " PYTHONPATH PROXY_BYPASS OLDPWD GIT_ASKPASS"
    assert list(filter(is_secret_name, f"{secret} {plain}".split())) == secret.split()
