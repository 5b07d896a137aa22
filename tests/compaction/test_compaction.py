import pytest
from loopback import Answer
from loopback import call as calls

from stretto import FollowUp, Overflow, Reply, Usage, events, hookimpl
from stretto_script.testing import call, told


def reading(name="a.txt", tokens=100):
    return Reply(calls=(call("Read", file_path=name),), usage=Usage(1, tokens))


def summaries(scratch):
    return [request for request in scratch.model.requests if request.conversation is None]


@pytest.fixture(autouse=True)
def files(scratch):
    scratch.write("a.txt", "small\n")
    scratch.write("big.txt", "".join(f"line {number} {'FILLER ' * 30}\n" for number in range(100)))


@pytest.mark.parametrize("model", ["sonnet", "openai:local"])
def test_an_overflow_keeps_the_task_the_rules_and_the_knowledge(scratch, server, model):
    scratch.write("AGENTS.md", "RULES")
    scratch.write(".stretto/microagents/kafka.md", "---\ntriggers: [kafka]\n---\nKEYWORD")
    scratch.write(".stretto/microagents/text.md", "---\npaths: ['*.txt']\n---\nPATH")
    read = Answer(calls=calls("Read", file_path="big.txt").calls, thinking="Hm.")
    server.script(read, Answer("prompt is too long", status=400), "SUMMARY", read, "Done.")
    finished = scratch.run("Tune kafka {gently}", agent="architect", model=model)
    first, full, asked, fresh, _ = server.requests
    assert (finished.outcome, finished.usage.requests) == ("completed", 4)
    assert len(asked.content) < len(full.content) / 2 and "big.txt" in asked.text and not asked.tools
    assert b"cache_control" not in asked.content
    assert fresh.turn == 0 and fresh.tools == first.tools and "FILLER" not in fresh.text
    assert all(fresh.text.count(kept) == 1 for kept in ("Tune kafka {gently}", "RULES", "KEYWORD", "PATH", "SUMMARY"))


@pytest.mark.parametrize(
    ("name", "tokens", "count"), [("a.txt", 79_000, 0), ("a.txt", 81_000, 1), ("big.txt", 79_000, 1)]
)
def test_near_the_limit_means_what_was_counted_plus_what_came_since(scratch, name, tokens, count):
    scratch.model.context_window = 100_000
    scratch.model.script(reading(name, tokens), "Done.", "Done.")
    assert scratch.run(agent="architect").outcome == "completed" and len(summaries(scratch)) == count


def test_a_prompt_that_can_never_fit_fails_within_four_requests(scratch):
    scratch.model.respond = lambda request: Overflow("too long")
    assert "does not fit" in scratch.run(agent="architect").reason and len(scratch.model.requests) == 1
    scratch.model.requests.clear()
    scratch.model.respond = lambda request: Overflow("too long") if len(scratch.model.requests) > 1 else reading()
    assert "does not fit" in scratch.run(agent="architect").reason and len(scratch.model.requests) == 1 + 4


@pytest.mark.parametrize("answers", [(Overflow("long"), "big.txt"), (Overflow("long"), Overflow("long")), ("",)])
def test_a_summary_that_fails_is_shortened_and_then_replaced_by_the_record(scratch, answers):
    scratch.model.script(*(reading("big.txt") for _ in range(2)), Overflow("long"), *answers, "Done.")
    assert scratch.run(agent="architect").outcome == "completed" and "big.txt" in told(scratch.model.requests[-1])
    sizes = [len(request.messages[0].text) for request in summaries(scratch)]
    assert len(sizes) == 1 or sizes[1] < sizes[0] / 2


def test_a_long_record_fits_the_window_and_keeps_its_start_and_end(scratch):
    scratch.model.context_window = 8000
    many = Reply(calls=tuple(call("Read", file_path=f"missing-{number}") for number in range(400)))
    scratch.model.script(many, "SUMMARY " * 9000, "Done.")
    scratch.run("THE-TASK", agent="architect")
    (asked,) = summaries(scratch)
    assert len(told(asked)) < 14_000 and "THE-TASK" in told(asked) and "missing-399" in told(asked)
    assert len(scratch.model.requests[-1].messages[0].text) < 8000


def test_a_conversation_that_cannot_get_smaller_is_not_summarised_every_turn(scratch):
    scratch.model.context_window = 100_000
    scratch.model.script(reading(tokens=85_000), "SUMMARY", *(reading(tokens=n) for n in (85_000, 86_000)), "Done.")
    assert scratch.run(agent="architect").outcome == "completed" and len(summaries(scratch)) == 1


def test_an_agent_that_overflows_after_every_summary_is_stopped(scratch):
    def respond(request):
        if request.conversation is None:
            return "SUMMARY"
        return reading("big.txt") if len(request.messages) == 1 else Overflow("long")

    scratch.model.respond = respond
    finished = scratch.run(agent="architect")
    assert finished.outcome == "failed" and "after every summary" in finished.reason and len(summaries(scratch)) == 3


def test_a_follow_up_that_the_model_has_not_seen_is_kept_word_for_word(scratch):
    class Objection:
        @hookimpl
        def stretto_review(self, result):
            return FollowUp("style", "Line 3 is wrong.") if result.text == "First." else None

    scratch.plugins.append(Objection())
    scratch.model.script("First.", Overflow("long"), "SUMMARY", "Second.")
    scratch.run(agent="architect")
    assert told(scratch.model.requests[-1]).endswith("Line 3 is wrong.")


def test_a_summary_is_under_the_budget_and_a_resumed_run_still_makes_it(scratch):
    scratch.model.context_window = 1000
    scratch.model.script(reading(tokens=900), "SUMMARY", "Done.")
    assert scratch.run(agent="architect", max_tokens=500).outcome == "paused" and not summaries(scratch)
    assert scratch.resume(max_tokens=5000).outcome == "completed"
    assert sum(isinstance(event, events.Compacted) for event in scratch.events) == 1
