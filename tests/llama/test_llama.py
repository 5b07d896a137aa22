"""Every protocol against a server that nobody here wrote. This shows the protocol, not the model's skill."""

import json

import pytest

from stretto import Agent, Step, Workflow, events, hookimpl, tool

pytestmark = pytest.mark.llama

PROTOCOLS = ["anthropic:messages", "openai:chat", "openai:responses"]
LIBRARIAN = "You are a librarian."
QUESTION = "Where is the book Dracula?"


class Library:
    def __init__(self, answer):
        self.answer, self.asked = answer, []

    @hookimpl
    def stretto_tools(self):
        def find_book(title: str) -> str:
            """Gives the shelf that a book is on."""
            self.asked.append(title)
            return self.answer

        return [tool(find_book, access="read")]


@pytest.fixture(params=PROTOCOLS)
def model(request):
    return request.param


@pytest.fixture
def talk(model, llama_url, scratch, monkeypatch):
    # So small a model is led astray by anything else that it reads, such as status markers and microagents.
    monkeypatch.setenv("STRETTO_DISABLE", "markers,markdown")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", llama_url)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{llama_url}/v1")
    monkeypatch.setenv("OLLAMA_HOST", llama_url)

    def talk(task, prompt="Be brief.", tools=(), limit=60, requests=2):
        responses = model == "openai:responses"
        own = {"parameters": {"max_output_tokens" if responses else "max_tokens": limit}}
        settings = {"models": {model: own | ({"api": "responses"} if responses else {})}}
        scratch.write("~/.stretto/config.yaml", json.dumps(settings))
        workflow = Workflow(name="talk", steps=(Step(name="talk", agent=Agent(name="a", prompt=prompt, tools=tools)),))
        # llama.cpp closes a connection after a stream without saying so, which the next request can run into.
        return scratch.run(task, workflow=workflow, model=model, retries=3, max_step_requests=requests)

    return talk


def of(scratch, kind):
    return [event for event in scratch.events if isinstance(event, kind)]


def test_a_reply_streams_and_is_counted(scratch, talk):
    finished = talk("What is the capital of France?")
    pieces, (replied,) = [event.text for event in of(scratch, events.Streamed)], of(scratch, events.Replied)
    assert finished.outcome == "completed" and "Paris" in replied.reply.text
    assert len(pieces) > 1 and "".join(pieces) == replied.reply.text
    assert finished.usage.input_tokens > 10 and len(pieces) <= finished.usage.output_tokens < 60


@pytest.mark.parametrize("model", [*PROTOCOLS, "ollama:chat"])
def test_a_call_is_run_and_its_result_is_read(scratch, talk):
    scratch.plugins.append(library := Library("Shelf 417."))
    finished = talk(QUESTION, LIBRARIAN, ("find_book",))
    assert finished.outcome == "completed" and library.asked == ["Dracula"]
    assert "417" in of(scratch, events.Replied)[-1].reply.text


# In the Responses API, llama.cpp reports such a reply as completed.
@pytest.mark.parametrize("model", PROTOCOLS[:2])
def test_a_reply_at_the_output_limit_is_not_final(scratch, talk):
    talk("Count from one to twenty.", limit=3, requests=2)
    assert [event.reply.stop for event in of(scratch, events.Replied)] == ["cut", "cut"]


def test_a_task_that_is_too_long_fails_at_once(scratch, talk):
    finished = talk("many words " * 2000)
    assert finished.outcome == "failed" and "does not fit" in finished.reason and not of(scratch, events.Replied)


def test_an_overflow_is_summarised_and_the_run_goes_on(scratch, talk):
    scratch.plugins.append(Library("Shelf 417. " + "Further information unavailable. " * 800))
    talk(QUESTION, LIBRARIAN, ("find_book",), limit=48, requests=3)
    assert [event.conversation for event in of(scratch, events.Replied)] == ["talk", None, "talk"]
    assert QUESTION in of(scratch, events.Compacted)[0].text
