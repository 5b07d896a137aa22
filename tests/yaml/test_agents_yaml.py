import pytest

from stretto import UsageError


@pytest.mark.parametrize(("folder", "prompt_file"), [(".takt", ".takt/agents/sec.md"), ("~/.stretto", "p\\sec.md")])
def test_an_entry_with_a_prompt_file(scratch, folder, prompt_file):
    scratch.write(".takt/agents/sec.md" if folder == ".takt" else "~/p/sec.md", "---\na: b\n---\nGuard the gate.")
    entry = f"name: sec\n  prompt_file: {prompt_file}\n  allowed_tools: Read, Bash\n  model: opus"
    scratch.write(f"{folder}/agents.yaml", f"agents:\n- {entry}\n  status_patterns: {{approved: OK}}")
    found = scratch.project().catalog.agent("sec")
    assert (found.prompt, found.tools, found.model) == ("Guard the gate.", ("Read", "Bash"), "opus")
    assert found.keys == {"status_patterns": {"approved": "OK"}}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("  promt: Hi", "agents.yaml:4: unknown key 'promt'. Did you mean 'prompt'"),
        ("", "agents.yaml:3: .*exactly one of: prompt, prompt_file"),
        ("  prompt_file: gone.md", "agents.yaml:4: prompt_file: .*gone.md: No such file"),
        ("  prompt_file: ~/.netrc", "must be Markdown"),
        ("  prompt: a\n- {name: bad, prompt: b}", "agents.yaml:5: .*already defined at .*agents.yaml:3"),
    ],
)
def test_a_mistake_in_one_entry_is_named_and_leaves_the_others(scratch, lines, message):
    scratch.write(".stretto/agents.yaml", f"agents:\n- {{name: good, prompt: Fine}}\n- name: bad\n{lines}")
    catalog = scratch.project().catalog
    assert catalog.agent("good").prompt == "Fine"
    with pytest.raises(UsageError, match=message):
        catalog.agent("bad")


@pytest.mark.parametrize("text", ["agents: [", "agnts: []", "agents: [{prompt: Hi}]", "agents: [text]", "text"])
def test_an_unreadable_file_is_a_warning(scratch, capsys, text):
    scratch.write(".stretto/agents.yaml", text)
    assert scratch.project().catalog.agent("coder").prompt and "agents.yaml" in capsys.readouterr().err


def test_an_unreadable_file_stops_a_run_that_would_get_a_namesake_instead(scratch):
    scratch.write(".stretto/agents.yaml", "agents:\n- name: coder\n\tallowed_tools: [Read]")
    with pytest.raises(UsageError, match=r"agents\.yaml:3: not valid YAML"):
        scratch.run(agent="coder")


def test_a_packs_entry_and_its_prompt_file_are_one_agent(scratch, monkeypatch):
    scratch.write("~/site/gate-1.dist-info/METADATA", "Name: gate\nVersion: 1\n")
    scratch.write("~/site/gate-1.dist-info/entry_points.txt", "[stretto.packs]\ngate = gate_pack\n")
    scratch.write("~/site/gate_pack/agents/gate.md", "Guard the gate.")
    scratch.write("~/site/gate_pack/agents.yaml", "agents: [{name: gate, prompt_file: agents/gate.md, tools: Bash}]")
    monkeypatch.syspath_prepend(scratch.home / "site")
    found = scratch.project().catalog.agent("gate")
    assert (found.prompt, found.tools) == ("Guard the gate.", ("Bash",))


def test_a_file_that_is_not_text_leaves_the_other_agents_usable(scratch, capsys):
    scratch.write(".takt/agents.yaml", b"\xe9")
    assert scratch.project().catalog.agent("coder").name == "coder"
    assert "agents.yaml: not UTF-8" in capsys.readouterr().err
