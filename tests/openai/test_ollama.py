import pytest
from loopback import Answer, Loopback, call

from stretto_openai.ollama import address


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434/v1"),
        (":9", "http://127.0.0.1:9/v1"),
        ("0.0.0.0", "http://0.0.0.0:11434/v1"),
        ("box.example:80", "http://box.example/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://box.example/llm/v1/", "https://box.example/llm/v1"),
    ],
)
def test_the_host_is_read_as_ollama_reads_it(host, url):
    assert address(host) == url


def test_it_is_free_and_never_sees_the_openai_key(scratch, server):
    server.script("Done.")
    assert scratch.run(agent="architect", model="ollama:qwen3:8b", max_cost=1).usage.cost_usd == 0
    assert server.requests[0].body["model"] == "qwen3:8b" and "authorization" not in server.requests[0].headers


@pytest.mark.parametrize(
    ("task", "outcome"),
    [("many words " * 3000, "failed"), ("日本語の文章" * 2000, "failed"), ("=" * 30_000, "completed")],
    ids=["English", "Japanese", "signs"],
)
def test_a_cut_prompt_fails_but_one_that_packs_well_does_not(scratch, server, task, outcome):
    server.script(Answer("[CODER:DONE]", usage={"input": 2048}))
    finished = scratch.run(task, agent="coder", model="ollama:small")
    assert finished.outcome == outcome and ("OLLAMA_CONTEXT_LENGTH" in finished.reason) == (outcome == "failed")


def test_a_prompt_that_stops_growing_has_been_cut(scratch, server):
    scratch.write("a.txt", "some words\n" * 200)
    read = Answer(calls=call("Read", file_path="a.txt").calls, usage={"input": 4000})
    server.script(read, Answer("[CODER:DONE]", usage={"input": 4050}))
    assert "cut the prompt" in scratch.run(agent="coder", model="ollama:small").reason


def test_a_busy_server_is_asked_again(scratch, server):
    server.script(Answer("Loading the model", status=503), "Done.")
    assert scratch.run(agent="architect", model="ollama:small").outcome == "completed"


def test_a_server_that_was_never_started_fails_at_once(scratch, monkeypatch):
    with Loopback() as gone:
        monkeypatch.setenv("OLLAMA_HOST", gone.url)
    assert "ollama serve" in scratch.run(agent="coder", model="ollama:small").reason
