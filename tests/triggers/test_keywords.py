import random

import pytest

from stretto import Cue, Microagent, Plugins, UsageError, events, hookimpl
from stretto_script.testing import call, told


@pytest.fixture(scope="module")
def fired():
    fire = Plugins().triggers["keyword"].fire

    def fired(text, *keywords):
        watched = [Microagent(name=str(keyword), keys={"triggers": [keyword]}) for keyword in keywords]
        return {activation.name for activation in fire(None, Cue(text), watched)}

    return fired


@pytest.mark.parametrize(
    ("keyword", "firing", "silent"),
    [
        (
            "git",
            ["Git's", "use git.", "(GIT)", "git-lfs", "ｇｉｔ", "これをgitで", "git을"],
            ["digit", "my_git_dir", "gité"],
        ),
        ("issue", ["an issue"], ["tissue", "issues"]),
        ("c++", ["in C++, now", "c++17"], ["abc++", "c + +"]),
        (".net", ["on .NET 8"], ["example.net", ".network", "net"]),
        ("/fix", ["/fix it", "please /fix.", "/fixを"], ["src/fix", "/fix_test", "/fix-all", "./fix", "/fix/a", "fix"]),
        ("pull request", ["Pull\n  Request", "pull\xa0request"], ["pull requests", "pullrequest"]),
        ("テスト", ["単体テストを書く", "UIテスト", "ﾃｽﾄ"], ["テス ト"]),
        ("测试", ["请写测试用例"], ["测 试"]),
        ("café", ["Cafe\u0301"], ["cafés"]),
        ("कम", ["यह कम है"], ["कमी", "कमाल"]),
        ("a a", ["aa a a"], ["aa a aa"]),
        (404, ["a 404 page"], ["1404", "4040"]),
        ("a, b", ["a, b"], ["a", "b"]),
        (" ", [], ["any text"]),
    ],
)
def test_keywords_are_whole_words(fired, keyword, firing, silent):
    assert [text for text in firing + silent if fired(text, keyword)] == firing


def test_exactly_the_words_and_phrases_in_a_text_fire(fired):
    chance = random.Random(1)
    for _ in range(200):
        words = ["".join(chance.choices("abé_", k=chance.randint(1, 3))) for _ in range(24)]
        text = "".join(chance.choice([word, word.upper()]) + chance.choice([" ", "\n", " \t"]) for word in words[:12])
        keywords = {" ".join(chance.sample(words, chance.randint(1, 2))) for _ in range(20)}
        assert fired(text, *keywords) == {one for one in keywords if f" {one} " in f" {' '.join(words[:12])} "}


def test_keywords_that_are_parts_of_one_another_are_told_apart_in_the_longest_task(fired):
    nested = [joint.join("a" * size) for size in range(1, 200) for joint in ("", " ")]
    assert fired(f"{'a' * 900_000} aaa", *nested) == {"aaa"}
    assert fired("a " * 450_000, *nested) == set(nested[1::2])


def test_a_variables_name_is_no_keyword(scratch):
    scratch.write(".stretto/microagents/a.md", "---\ntriggers: [task, iteration]\n---\nTEXT-a")
    scratch.model.script("Done.")
    scratch.run(flow="steps: [{name: a, agent: architect, instruction: 'Round {iteration}: {task}'}]")
    assert "TEXT-a" not in told(scratch.model.requests[0])


def test_only_a_persons_words_fire_and_the_run_says_why(scratch):
    for name in ("task", "step", "tool", "reply", "body"):
        scratch.write(f".stretto/microagents/{name}.md", f"---\ntriggers: {name}word\n---\nTEXT-{name} bodyword")
    scratch.write("a.txt", "toolword")
    scratch.model.script("replyword", call("Read", file_path="a.txt"), "Done.")
    flow = "steps: [{name: a, agent: architect}, {name: b, agent: architect, instruction: stepword taskword}]"
    assert scratch.run("taskword", flow=flow).outcome == "completed"
    text = told(scratch.model.requests[-1])
    assert text.count("TEXT-") == 2 and "TEXT-task" in text and "TEXT-step" in text
    prompted = next(event for event in scratch.events if isinstance(event, events.Prompted))
    assert [one.reason for one in prompted.activations] == ["keyword 'taskword'"]


@pytest.fixture
def ship(scratch):
    inputs = "- {name: TARGET, description: Where to}\n- {name: WHEN, default: now}\n- {name: NOTE, required: false}"
    body = "To {{ TARGET }} or ${TARGET} ${WHEN}, from ${HOME}."
    scratch.write(".stretto/microagents/ship.md", f"---\ntriggers: [release, /send]\ninputs:\n{inputs}\n---\n{body}")

    def ship(task, **options):
        scratch.model.script("Done.")
        assert scratch.run(task, agent="architect", **options).outcome == "completed"
        return told(scratch.model.requests[-1])

    return ship


def test_a_task_gets_its_declared_inputs_as_typed(ship):
    inputs = {"TARGET": r"\1${WHEN}", "HOME": "no", "NOTE": "gently"}
    for task in ("/ship", "Now /send it", "A release"):
        assert "To \\1${WHEN} or \\1${WHEN} now, from ${HOME}.\n\nNOTE: gently" in ship(task, inputs=inputs)
    assert "from ${HOME}" not in ship("ship it")


def test_inputs_come_from_the_command_line_and_a_default_need_not_be_text(scratch):
    inputs = "[QUERY, {name: ROWS, default: 3}, {name: DRY, default: false}]"
    scratch.write(".stretto/microagents/ask.md", f"---\ninputs: {inputs}\n---\n<${{QUERY}}|${{ROWS}}|${{DRY}}>")
    command = "run", "/ask", "-a", "architect", "-m", f"script:{scratch.write('~/script.yaml', '[Done.]')}", "--json"
    assert "<a=b, c|3|false>" in scratch.stretto(*command, "--input", "QUERY=a=b, c").stdout
    refused = scratch.stretto(*command, "--input", "QUERY")
    assert refused.returncode == 2 and "write it as NAME=VALUE" in refused.stderr


def test_a_plain_keyword_never_stops_a_run_for_an_input(ship):
    assert "To {{ TARGET }} or ${TARGET} now" in ship("Fix the release notes")
    with pytest.raises(UsageError, match="/send needs input"):
        ship("Now /send the release")


def test_a_missing_input_stops_the_run_before_it_starts(scratch, ship):
    with pytest.raises(UsageError, match=r"ship\.md: /ship needs input\. Add --input TARGET=VALUE\.$"):
        scratch.run(flow="steps: [{name: a, agent: architect}, {name: b, agent: architect, instruction: /ship}]")
    assert not scratch.model.requests and not scratch.events


@pytest.mark.parametrize("name", ["ship", "tasks/ship"])
def test_an_unreadable_task_stops_only_a_run_that_calls_it(scratch, name):
    scratch.write(f".stretto/microagents/{name}.md", "---\ninputs: [TARGET\n---\nShip it.")
    with pytest.raises(UsageError, match=r"ship\.md:\d: not valid YAML"):
        scratch.run("Now /ship.", agent="architect")
    scratch.model.script("Done.")
    assert scratch.run("Look at src/ship and /ship-all", agent="architect").outcome == "completed"


def test_a_person_is_asked_for_a_missing_input_once(scratch, ship):
    questions = []

    class Person:
        @hookimpl
        def stretto_ask(self, question):
            questions.append(question)
            return "qa"

    scratch.plugins.append(Person())
    assert "To qa or qa now" in ship("/ship") and questions == ["/ship needs TARGET: Where to"]


def test_a_task_called_in_an_answer_pauses_for_its_input(scratch, ship):
    scratch.model.script("What now?\n[X:BLOCKED]", "Done.")
    scratch.run(agent="architect")
    assert scratch.resume("/ship").reason == "/ship needs TARGET: Where to"
    assert scratch.resume("qa").outcome == "completed" and "To qa" in told(scratch.model.requests[-1])
