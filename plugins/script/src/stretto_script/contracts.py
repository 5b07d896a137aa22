"""Tests that every backend and every tool should pass. Subclass one as `TestSomething` and give it its fixtures."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

import pytest

import stretto
from stretto import Reply, Request, Scope, Step, Tool, ToolCall, ToolResult, ToolSpec, Workflow, events, hookimpl
from stretto_script.testing import Scratch, call

AWKWARD = 'naïve 日本語 🎼 "quoted" back\\slash {braces}\nnext line'
UNFORESEEN = re.compile(r"^\w+: .*\(.+\.py:\d+\)$", re.DOTALL)

Use = Callable[[list[ToolCall]], list[ToolResult]]


class Talk:
    """A run with one agent and one tool, `lookup`, and a plugin that keeps what happens in it."""

    def __init__(self, scratch: Scratch, model: str, arrange: Any) -> None:
        self.scratch, self.model, self.arrange = scratch, model, arrange
        self.words: list[str] = []

    def __call__(self, *replies: Reply, task: str = "Say hello.") -> list[Reply]:
        """Gives the replies as they came from the backend."""
        if self.arrange:
            self.arrange(list(replies))
        elif len(replies) > 1:
            pytest.skip("needs the fixture `arrange`")
        self.scratch.plugins.append(self)
        step = Step(name="talk", agent=stretto.Agent(name="talker", prompt="Be brief.", tools=("lookup",)))
        finished = self.scratch.run(task, workflow=Workflow(name="talk", steps=(step,)), model=self.model, retries=0)
        assert finished.outcome == "completed", finished.reason
        return [event.reply for event in self.scratch.events if isinstance(event, events.Replied)]

    @hookimpl
    def stretto_tools(self) -> list[Tool]:
        def lookup(word: str) -> str:
            """Looks a word up in the dictionary."""
            self.words.append(word)
            return AWKWARD

        return [stretto.tool(lookup)]

    @hookimpl(tryfirst=True)
    def stretto_authorise(self, scope: Scope, action: object) -> None:
        if isinstance(action, Request):
            self.last_request, self.priced = action, scope.model(action.model).priced


class BackendContract:
    """Needs the fixture `model`, which gives `provider:model`.

    If the test controls what the model says, also override the fixture `arrange` with a function that takes
    a list of `Reply` and makes them the model's next replies. Without it, the tests that need it are skipped.
    """

    @pytest.fixture
    def arrange(self) -> Any:
        return None

    @pytest.fixture
    def talk(self, scratch: Scratch, model: str, arrange: Any) -> Talk:
        return Talk(scratch, model, arrange)

    def test_it_answers_and_streams_what_it_says(self, talk: Talk) -> None:
        said = talk(Reply(AWKWARD), task=f"Repeat this: {AWKWARD}")[-1].text
        streamed = "".join(event.text for event in talk.scratch.events if isinstance(event, events.Streamed))
        assert said == AWKWARD if talk.arrange else said
        assert "".join(said.split()) in "".join(streamed.split()), "pass the text to `progress`"

    def test_it_reports_usage_and_an_unknown_price_is_not_zero(self, talk: Talk) -> None:
        usage = talk(Reply("Hello."))[0].usage
        assert usage.requests == 1 and 0 <= usage.cached_tokens <= usage.input_tokens and usage.output_tokens >= 0
        assert talk.priced == (usage.cost_usd is not None), "cost_usd is None exactly when the model is not priced"

    def test_its_replies_survive_the_journal(self, talk: Talk) -> None:
        for reply in talk(Reply("Hello.")):
            assert stretto.structure(json.loads(json.dumps(stretto.unstructure(reply))), Reply) == reply

    def test_each_call_arrives_whole_with_an_id_of_its_own(self, talk: Talk) -> None:
        calls = call("lookup", word=AWKWARD), call("lookup", word="fugue")
        first, last = talk(Reply("Looking.", calls), Reply("Found."))
        assert talk.words == [AWKWARD, "fugue"] and (first.text, last.text) == ("Looking.", "Found.")
        assert len({one.id for one in first.calls if one.id}) == 2

    def test_it_goes_on_after_a_failed_call(self, talk: Talk) -> None:
        assert talk(Reply(calls=(call("lookup"),)), Reply("Sorry."))[-1].text == "Sorry."
        result = talk.last_request.messages[-1]
        assert isinstance(result, ToolResult) and result.is_error

    def test_it_goes_on_after_a_reply_that_was_cut_to_nothing(self, talk: Talk) -> None:
        assert [reply.stop for reply in talk(Reply(stop="cut"), Reply("Shorter."))] == ["cut", "end"]


class ToolContract:
    """Needs the fixture `example`: a `call("name", ...)` that succeeds in the `scratch` project.

    For a tool that comes from a toolset, also override the fixture `listed` with the name that an agent lists.
    For one that builds on other calls, override the fixture `before` with a list of them.
    """

    @pytest.fixture
    def listed(self, example: ToolCall) -> str:
        return example.name

    @pytest.fixture
    def before(self) -> list[ToolCall]:
        return []

    @pytest.fixture
    def use(self, scratch: Scratch, listed: str, before: list[ToolCall]) -> Use:
        tools = [listed, *(one.name for one in before)]
        return lambda calls: scratch.use(*before, *calls, tools=tools)[len(before) :]

    @pytest.fixture
    def spec(self, scratch: Scratch, example: ToolCall, listed: str) -> ToolSpec:
        scratch.use(tools=[listed])
        return {one.name: one for one in scratch.model.requests[-1].tools}[example.name]

    def test_providers_accept_its_definition(self, spec: ToolSpec) -> None:
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", spec.name), "a name is up to 64 letters, digits, _ and -"
        assert spec.description.strip(), "the model needs a description: write a docstring"
        assert json.loads(json.dumps(spec.schema))["type"] == "object"
        assert set(spec.schema.get("required", ())) <= set(spec.schema.get("properties", ()))

    def test_the_example_gives_a_result_that_needs_no_cutting(self, use: Use, example: ToolCall) -> None:
        (result,) = use([example])
        assert not result.is_error, result.text
        assert len(result.text) <= stretto.RESULT_LIMIT

    def test_it_changes_files_only_if_it_says_that_it_edits(
        self, scratch: Scratch, use: Use, example: ToolCall, listed: str
    ) -> None:
        files = _files(scratch)
        (result,) = use([example])
        changed = {path for path, _ in files.items() ^ _files(scratch).items()}
        reads = "read" in scratch.project().plugins.access((listed,))
        assert not (reads and changed), 'a tool that changes files needs access="edit"'
        assert not [path for path in result.paths if path.startswith(("/", "../"))], "paths start at the workspace"

    def test_bad_arguments_get_an_error_that_helps(self, use: Use, example: ToolCall, spec: ToolSpec) -> None:
        schema, given = spec.schema, example.arguments
        missing = [{key: value for key, value in given.items() if key != name} for name in schema.get("required", ())]
        types = {name: one.get("type") for name, one in schema.get("properties", {}).items()}
        mistyped = [{**given, name: {"a": []}} for name, kind in types.items() if kind in ("string", "integer")]
        calls = [ToolCall(f"bad_{n}", example.name, bad) for n, bad in enumerate(["{", *missing, *mistyped])]
        for sent, result in zip(calls, use(calls), strict=True):
            assert result.is_error and not UNFORESEEN.match(result.text), f"{sent.arguments}: {result.text}"

    def test_empty_and_unusual_values_do_not_crash_it(self, use: Use, example: ToolCall) -> None:
        odd: Mapping[type, tuple[object, ...]] = {str: ("", AWKWARD), int: (0, -1)}
        given = example.arguments
        variants = [{**given, name: one} for name, value in given.items() for one in odd.get(type(value), ())]
        calls = [call(example.name, **arguments) for arguments in (given, *variants)]
        for sent, result in zip(calls, use(calls), strict=True):
            crashed = result.is_error and UNFORESEEN.match(result.text)
            assert not crashed, f"raise ToolError with advice for {sent.arguments}, not {result.text}"


def _files(scratch: Scratch) -> dict[str, bytes]:
    return {str(file): file.read_bytes() for file in scratch.root.rglob("*") if file.is_file()}
