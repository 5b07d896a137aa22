"""The standard tools and the script backend keep the contracts, and the contracts catch those that do not."""

import json

import pytest

from stretto import Backend, Model, Reply, hookimpl, tool
from stretto_script.contracts import BackendContract, ToolContract
from stretto_script.testing import call

EXAMPLES = [
    call("Read", file_path="a.txt", offset=1, limit=5),
    call("Glob", pattern="*.txt", path="."),
    call("Grep", pattern="two", path=".", glob="*.txt", context=1),
    call("Edit", file_path="a.txt", old_string="two", new_string="2"),
    call("Write", file_path="b.txt", content="new"),
    call("Bash", command="echo hello", timeout_seconds=20),
    call("open_file", path="a.txt", line_number=2, context_lines=10),
    call("goto_line", line_number=2),
    call("scroll_down"),
    call("scroll_up"),
    call("search_dir", search_term="two", dir_path="."),
    call("search_file", search_term="two", file_path="a.txt"),
    call("find_file", file_name="a.txt", dir_path="."),
]


class TestStandardTools(ToolContract):
    @pytest.fixture(params=EXAMPLES, ids=lambda example: example.name)
    def example(self, request, scratch):
        scratch.write("a.txt", "one\ntwo\nthree\n")
        return request.param

    @pytest.fixture
    def before(self, example):
        return [call("open_file", path="a.txt")] if example.name.startswith(("goto", "scroll")) else []


class TestScript(BackendContract):
    @pytest.fixture
    def model(self):
        return "script:script.yaml"

    @pytest.fixture
    def arrange(self, scratch):
        def arrange(replies):
            if any(reply.stop != "end" for reply in replies):
                pytest.skip("a script has no output limit")
            lines = [
                {"say": reply.text, "calls": [{"tool": one.name, "arguments": one.arguments} for one in reply.calls]}
                for reply in replies
            ]
            scratch.write("script.yaml", json.dumps(lines, ensure_ascii=False))

        return arrange


class Careless:
    @hookimpl
    def stretto_tools(self):
        def stamp(scope, name: str) -> str:
            (scope.workspace / "stamp").write_text(name + str(len(list(scope.workspace.iterdir()))))
            return name[0]

        return [tool(stamp, access="read")]

    @hookimpl
    def stretto_backends(self):
        return [Backend("mute", lambda scope, name: Model(lambda request, progress: Reply("Hi."), priced=True))]


def test_the_tool_contract_catches_a_careless_tool(scratch):
    scratch.plugins.append(careless := Careless())
    contract, example, (offered,) = ToolContract(), call("stamp", name="a"), careless.stretto_tools()

    def use(calls):
        return scratch.use(*calls)

    with pytest.raises(AssertionError, match="docstring"):
        contract.test_providers_accept_its_definition(offered)
    with pytest.raises(AssertionError, match="edit"):
        contract.test_it_changes_files_only_if_it_says_that_it_edits(scratch, use, example, offered)
    with pytest.raises(AssertionError, match="IndexError"):
        contract.test_empty_and_unusual_values_do_not_crash_it(use, example)


@pytest.mark.parametrize(
    ("test", "problem"),
    [
        (BackendContract.test_it_answers_and_streams_what_it_says, "progress"),
        (BackendContract.test_it_reports_usage_and_an_unknown_price_is_not_zero, "priced"),
    ],
)
def test_the_backend_contract_catches_a_careless_backend(scratch, test, problem):
    scratch.plugins.append(Careless())
    with pytest.raises(AssertionError, match=problem):
        test(BackendContract(), scratch, "mute:any", None)
