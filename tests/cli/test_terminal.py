import json
import re
import signal
import termios

import pexpect
import pytest

PROMPT = "\x1b[?2004h"
"""The line editor switches bracketed paste on when it is ready."""
BLOCKED = "Which colour?\n[CODER:BLOCKED]"
ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


def ending(child):
    child.expect(pexpect.EOF)
    child.close()
    shown = ESCAPES.sub("", child.logfile_read.getvalue())
    assert "Traceback" not in shown and "Fatal" not in shown
    return child.exitstatus, shown


def answers(scratch):
    (journal,) = scratch.home.rglob("*.jsonl")
    events = map(json.loads, journal.read_text().splitlines())
    return [event["answer"] for event in events if event.get("event") == "answered"]


def test_a_reply_is_shown_while_it_streams(play, terminal):
    play({"say": "First line.\n" + "word " * 500, "seconds": 60})
    child = terminal("run", "Go", "-w", "quick")
    child.expect("First line.")
    child.expect("word word")
    child.sendintr()
    code, shown = ending(child)
    assert code == 130 and "Run interrupted" in shown and "stretto resume" in shown
    raw = child.logfile_read.getvalue()
    assert raw.rindex("\x1b[?25h") > raw.rindex("\x1b[?25l"), "the cursor is left hidden"


def test_markup_and_escape_codes_stay_text(play, terminal):
    play({"say": "[red]x[/red] [/nope] :smile: \x1b]0;title\x07\x1b[2J\n[CODER:DONE]", "seconds": 0.5})
    child = terminal("run", "Go", "-w", "quick")
    code, shown = ending(child)
    assert code == 0 and "[red]x[/red] [/nope] :smile:" in shown
    assert not re.search("\x1b]0;|\x1b\\[2J|\x07", child.logfile_read.getvalue())


def test_a_narrow_terminal_wraps_replies_but_not_commands(play, terminal):
    play("many words " * 12, "No marker.")
    code, shown = ending(terminal("run", "Go", "-w", "quick", columns=30))
    replies = re.findall(r"  │ .*words[^\r]*", shown)
    assert code == 1 and len(replies) > 4 and max(map(len, replies)) <= 30
    assert re.search(r"stretto resume \d{8}-\d{6}-\w{6}", shown)


def test_a_long_pasted_answer_arrives_whole(scratch, play, terminal):
    play(BLOCKED, "[CODER:DONE]")
    child = terminal("run", "Go", "-w", "quick")
    child.expect_exact(PROMPT)
    child.send("\r")
    child.expect_exact(PROMPT)
    child.send(f"\x1b[200~grün\r{'x' * 5000}\x1b[201~\r")
    assert ending(child)[0] == 0
    assert answers(scratch) == [f"grün\n{'x' * 5000}"]


def test_what_was_typed_before_a_question_does_not_answer_it(scratch, play, terminal):
    play({"say": f"Thinking.\n{BLOCKED}", "seconds": 1.5}, "[CODER:DONE]")
    child = terminal("run", "Go", "-w", "quick")
    child.sendline("stray")
    child.expect_exact(PROMPT)
    child.send("blue\r")
    assert ending(child)[0] == 0 and answers(scratch) == ["blue"]


@pytest.mark.parametrize(
    ("leave", "code", "said"),
    [
        (lambda child: child.sendeof(), 3, "--answer"),
        (lambda child: child.sendintr(), 130, "Run interrupted"),
        (lambda child: child.kill(signal.SIGTERM), 130, "Run interrupted"),
    ],
    ids=["Ctrl+D", "Ctrl+C", "SIGTERM"],
)
def test_leaving_a_question_ends_the_run_and_restores_the_terminal(play, terminal, leave, code, said):
    play(BLOCKED)
    child = terminal("run", "Go", "-w", "quick")
    child.expect_exact(PROMPT)
    leave(child)
    child.expect(pexpect.EOF)
    modes = termios.tcgetattr(child.child_fd)[3]
    assert modes & termios.ECHO and modes & termios.ICANON
    found, shown = ending(child)
    assert found == code and said in shown


def test_parallel_members_ask_one_at_a_time(scratch, play, terminal):
    scratch.write(
        "flow.yaml", "steps: [{name: both, parallel: [{name: a, agent: architect}, {name: b, agent: architect}]}]"
    )
    play(**{"both/a": [BLOCKED, "Fine."], "both/b": [BLOCKED, "Fine."]})
    child = terminal("run", "Go", "-w", "flow.yaml")
    for asked, answer in enumerate(["one", "two"], 1):
        child.expect_exact(PROMPT)
        assert child.logfile_read.getvalue().count(" asks") == asked
        child.send(f"{answer}\r")
        child.expect_exact("\x1b[?2004l")
    assert ending(child)[0] == 0 and sorted(answers(scratch)) == ["one", "two"]


def test_a_chat_goes_on_until_the_end_of_input(scratch, play, terminal):
    play("Hello back.", "Still here.")
    child = terminal("chat")
    for message, reply in [("Hello", "Hello back."), ("More", "Still here.")]:
        child.expect_exact(PROMPT)
        child.send(f"{message}\r")
        child.expect(f"│ \\S*{reply}")
    child.expect_exact(PROMPT)
    child.sendeof()
    code, shown = ending(child)
    assert code == 0 and "Run completed" in shown and answers(scratch) == ["More"]


def test_events_on_the_same_terminal_stay_whole_lines(play, terminal):
    play({"say": "[red]Done.[/nope]\n[CODER:DONE]", "seconds": 0.3})
    code, shown = ending(terminal("run", "Go", "-w", "quick", "--json", columns=60))
    events = [json.loads(line) for line in re.findall(r'\{"event".*', shown)]
    assert code == 0 and {"replied", "run_finished"} <= {event["event"] for event in events}


def test_a_task_asks_for_its_input_before_the_run_starts(scratch, play, terminal):
    scratch.write(".stretto/microagents/greet.md", "---\ninputs: [who]\n---\nGreet ${who}")
    play("[CODER:DONE]")
    child = terminal("run", "/greet", "-w", "quick")
    child.expect_exact(PROMPT)
    child.send("Ada\r")
    code, shown = ending(child)
    assert code == 0 and shown.index("needs who") < shown.index("Running quick") and answers(scratch) == ["Ada"]
