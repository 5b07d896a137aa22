import pytest

from stretto import UsageError


def agent(scratch, head, path=".stretto/agents/mine.md"):
    return scratch.project().catalog.agent(str(scratch.write(path, f"---\n{head}\n---\nThe prompt.")))


def test_an_agent_answers_to_its_name_stem_and_path(scratch):
    scratch.write("~/.takt/agents/team/picky.md", "---\nname: Picky One\n---\nThe prompt.")
    catalog = scratch.project().catalog
    for reference in ("Picky One", "picky", "team/picky", "~/.takt/agents/team/picky.md"):
        assert (catalog.agent(reference).name, catalog.agent(reference).prompt) == ("Picky One", "The prompt.")


def test_a_shared_stem_names_neither(scratch):
    for team in ("a", "b"):
        scratch.write(f".stretto/agents/{team}/lead.md", team)
    assert scratch.project().catalog.agent("b/lead").prompt == "b"
    with pytest.raises(UsageError, match=r"unknown agent 'lead'\. Did you mean '[ab]/lead'"):
        scratch.project().catalog.agent("lead")


@pytest.mark.parametrize(
    "head", ["tools: Read, Grep", "tools: Read Grep", "tools: [Read, Grep]", "allowed_tools:\n- Read\n- Grep"]
)
def test_ways_to_list_tools(scratch, head):
    assert agent(scratch, head).tools == ("Read", "Grep")


def test_without_a_list_the_tools_are_the_built_in_namesakes_or_those_that_look(scratch):
    usual = scratch.project().catalog.agent("coder").tools
    assert "Edit" in usual and agent(scratch, "", ".stretto/agents/coder.md").tools == usual
    assert agent(scratch, "name: Our Coder", ".stretto/agents/coder.md").tools == usual
    assert agent(scratch, "color: red").tools == ("Read", "Glob", "Grep")
    assert agent(scratch, "tools: []").tools == ()


def test_a_claude_code_agent_loses_only_what_stretto_lacks(scratch, capsys):
    head = "tools: Read, TodoWrite, Bash(git log:*, git diff:*), Edit\nmodel: inherit\nmode: plan"
    found = agent(scratch, head, ".claude/agents/a.md")
    assert (found.tools, found.model) == (("Read", "Edit"), None)
    assert "no such tool: TodoWrite, Bash(git log:*, git diff:*)" in capsys.readouterr().err
    assert agent(scratch, "model: claude-x", ".claude/agents/a.md").model == "anthropic:claude-x"


@pytest.mark.parametrize("everything", ["*", "All tools"])
def test_a_denied_tool_is_never_offered(scratch, everything):
    head = f"tools: {everything}\ndisallowedTools: Write Bash(rm *), mcp__db__drop"
    found = agent(scratch, head, ".claude/agents/a.md")
    assert {"Edit", "Write", "Bash", "mcp:*"} & set(found.tools) == {"Edit"}


def test_an_unknown_tool_in_strettos_own_layout_stops_the_run(scratch):
    scratch.write(".stretto/agents/mine.md", "---\ntools: Raed\n---\n")
    with pytest.raises(UsageError, match=r"mine\.md.*unknown tool 'Raed'\. Did you mean 'Read'"):
        scratch.run(agent="mine")


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("description: a: b\ntoosl: Read", "mine.md:3: unknown key 'toosl'. Did you mean 'tools'"),
        ("tools: Read\nallowed_tools: Edit", "not both"),
        ("status_patterns: {done: '('}", "not a regular expression"),
    ],
)
def test_mistakes(scratch, head, message):
    with pytest.raises(UsageError, match=message):
        agent(scratch, head)


def test_a_prompt_must_be_markdown(scratch):
    with pytest.raises(UsageError, match="must be Markdown"):
        agent(scratch, "", "~/key.pem")


def test_a_broken_agent_matters_only_to_a_run_that_needs_it(scratch):
    scratch.write(".stretto/agents/coder.md", b"\xff")
    assert scratch.project().catalog.agent("architect").prompt
    with pytest.raises(UsageError, match=r"coder\.md: not UTF-8"):
        scratch.project().catalog.agent("coder")
