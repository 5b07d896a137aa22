import json
import resource
import shutil
import stat
import threading
from pathlib import Path

import pytest

from stretto import Plugins, Run, UsageError, events, hookimpl
from stretto_journal import Journal, find, journals, report, restore, resume, resumed

QUESTION = "Which database?\n[A:BLOCKED]"


@pytest.fixture
def paused(scratch):
    scratch.model.script(QUESTION)
    assert scratch.run("Pick one\nand say why", agent="architect").outcome == "paused"
    return find(scratch.project())


def go_on(scratch, run=None, **options):
    scratch.model.script("Done.")
    return resume(run, answer="SQLite", plugins=[scratch.model], **options)


def test_every_event_but_streamed_text_is_stored_for_its_owner_alone(scratch, paused):
    assert list(paused.events()) == [event for event in scratch.events if not isinstance(event, events.Streamed)]
    assert stat.S_IMODE(paused.path.stat().st_mode) == 0o600
    assert stat.S_IMODE(paused.path.parent.stat().st_mode) == 0o700


def test_a_resumed_run_goes_on_in_the_same_journal(scratch, paused):
    assert (paused.summary().state, paused.summary().title) == ("paused", "Pick one")
    assert go_on(scratch).outcome == paused.summary().state == "completed"
    assert "SQLite" in scratch.model.requests[1].messages[-1].text
    assert paused.state().usage.requests == 2
    with pytest.raises(UsageError, match="nothing to resume"):
        resume(plugins=[scratch.model])


@pytest.mark.parametrize("torn", [b'{"event":"repl', b'{"event":"repl\n', b"\0" * 20_000, b'{"a":"\xe6\x97', b"\n"])
def test_a_torn_last_line_is_ignored_and_cut_off(scratch, paused, torn):
    whole = paused.path.read_bytes()
    paused.path.write_bytes(whole + torn)
    assert paused.summary().state == "paused"
    assert go_on(scratch).outcome == "completed"
    after = paused.path.read_bytes()
    assert after.startswith(whole) and all(json.loads(line) for line in after.splitlines())


def test_a_journal_cut_at_any_byte_gives_its_whole_lines(scratch, paused):
    whole, history = paused.path.read_bytes(), list(paused.events())
    ends = [index for index, byte in enumerate(whole) if byte == ord("\n")]
    for size in sorted({0, *(end + step for end in ends for step in (-1, 0, 1, 2))}):
        paused.path.write_bytes(whole[:size])
        kept = history[: max(whole[:size].count(b"\n") - 1, 0)]
        assert [list(journal.events()) for journal in journals(scratch.project())] == ([kept] if kept else [])


@pytest.mark.parametrize("line", [b"not JSON\n", b"7\n", b'{"event":"nonsense"}\n', b'{"event":"routed"}\n'])
def test_damage_in_the_middle_is_named_and_nothing_is_changed(scratch, paused, line):
    stored = paused.path.read_bytes().splitlines(keepends=True)
    paused.path.write_bytes(damaged := b"".join([*stored[:3], line, *stored[3:]]))
    with pytest.raises(UsageError, match="damaged, in line 4"):
        go_on(scratch)
    assert paused.path.read_bytes() == damaged


def test_a_missing_event_is_damage_too(scratch, paused):
    stored = paused.path.read_bytes().splitlines(keepends=True)
    paused.path.write_bytes(b"".join(line for line in stored if b'"conversation_started"' not in line))
    with pytest.raises(UsageError, match="damaged"):
        go_on(scratch)


def test_a_run_whose_end_is_damaged_does_not_hide_the_others(scratch, paused):
    scratch.use()
    paused.path.write_bytes(paused.path.read_bytes() + b'{"event":"run_finished"}\n')
    done = scratch.stretto("runs", "--json")
    assert [row["state"] for row in json.loads(done.stdout)] == ["completed"] and paused.path.name in done.stderr


def test_a_later_format_is_refused_and_the_other_runs_are_still_listed(scratch, paused, capsys):
    paused.path.with_stem("later").write_text('{"journal":2}\n{}\n')
    with pytest.raises(UsageError, match="has format 2"):
        find(scratch.project(), "later").state()
    assert [journal.id for journal in journals(scratch.project())] == [paused.id]
    assert "has format 2" in capsys.readouterr().err


def test_a_run_has_one_owner_even_within_a_process(scratch, paused):
    with resumed(paused, plugins=Plugins(scratch.model)):
        assert paused.running and paused.summary().state == "running"
        with pytest.raises(UsageError, match="is running"):
            go_on(scratch)
    assert not paused.running and go_on(scratch).outcome == "completed"


def test_a_new_run_is_owned_from_its_first_event_to_its_last(scratch):
    seen = []

    class Watcher:
        @hookimpl
        def stretto_event(self, scope):
            seen.append(find(scope.project).running)

    scratch.plugins.append(Watcher())
    scratch.use()
    assert set(seen) == {True} and not find(scratch.project()).running


def test_asking_whether_a_run_is_running_never_keeps_it_from_resuming(scratch, paused):
    over = threading.Event()

    def ask():
        while not over.is_set():
            _ = paused.running

    (asker := threading.Thread(target=ask)).start()
    try:
        for _ in range(20):
            paused.own().close()
    finally:
        over.set()
        asker.join()
    assert go_on(scratch).outcome == "completed"


def test_runs_are_found_by_a_unique_prefix_and_the_latest_by_default(scratch, tmp_path):
    with pytest.raises(UsageError, match="no runs"):
        find(scratch.project())
    for name in ("night-2", "night-10", "night-1"):
        scratch.model.script("Done.")
        Run.new(scratch.project(), "Work", agent="architect", id=name).execute()
    project = scratch.project()
    assert [find(project, one).id for one in (None, "night-1", "night-2")] == ["night-1", "night-1", "night-2"]
    for given, message in [
        ("night", "3 runs begin"),
        ("day", "no run 'day'"),
        ("../x", "cannot be"),
        ("", "cannot be"),
    ]:
        with pytest.raises(UsageError, match=message):
            find(project, given)
    elsewhere = type(project)(tmp_path, plugins=project.plugins)
    assert journals(elsewhere) == [] and find(elsewhere, "night-10").id == "night-10"


def test_a_second_run_with_the_same_id_leaves_the_first_alone(scratch, paused):
    before = paused.path.read_bytes()
    finished = Run.new(scratch.project(), "Work", agent="architect", id=paused.id).execute()
    assert finished.outcome == "failed" and "earlier run" in finished.reason
    assert paused.path.read_bytes() == before


def test_restored_events_resume_in_another_home_and_folder(scratch, paused, tmp_path, monkeypatch):
    moved = Path(shutil.move(scratch.root, tmp_path / "moved"))
    monkeypatch.setenv("STRETTO_HOME", str(tmp_path / "other-home"))
    scratch.root = moved
    assert not Journal.of(scratch.project(), paused.id).exists
    restore(scratch.project(), scratch.events)
    assert go_on(scratch, folder=moved).outcome == "completed"
    assert find(scratch.project()).state().usage.requests == 2


def test_format_1_can_be_read_shown_and_resumed(scratch):
    sample = Journal(Path(__file__).with_name("format-1.jsonl"))
    assert (sample.summary().state, sample.state().usage.cost_usd) == ("paused", None)
    assert "Which database?" in report(scratch.project(), sample)
    restore(scratch.project(), sample.events())
    assert [one.step for one in go_on(scratch).steps] == ["look", "decide"]
    assert "It is small." in scratch.model.requests[0].messages[0].text


def test_after_a_failed_write_nothing_more_is_appended(scratch):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    sizes = []

    def fill_the_disk_for_one_write(request):
        sizes.append(find(scratch.project()).path.stat().st_size + 10)
        resource.setrlimit(resource.RLIMIT_FSIZE, (sizes[0], usual[1]))
        return "Done."

    class Space:
        @hookimpl(tryfirst=True)
        def stretto_finish(self):
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)

    scratch.plugins.append(Space())
    scratch.model.respond = fill_the_disk_for_one_write
    finished = scratch.run(agent="architect")
    assert finished.outcome == "failed" and "could not be written: File too large" in finished.reason
    assert find(scratch.project()).path.stat().st_size == sizes[0]
    scratch.model.respond = lambda request: "Done."
    assert resume(plugins=[scratch.model]).outcome == "completed"


def test_a_prompt_that_many_steps_share_is_stored_once(scratch):
    scratch.write(".stretto/agents/wordy.md", "word " * 180_000)
    steps = [{"name": f"step{number}", "agent": "wordy", "instruction": f"\0{number}"} for number in range(900)]
    assert scratch.run(flow=json.dumps({"steps": steps}), max_tokens=0).outcome == "paused"
    journal = find(scratch.project())
    # Once in the workflow, and once as the first conversation's system prompt.
    assert journal.path.stat().st_size < 2_500_000
    assert journal.state().start == scratch.events[0]
