import json
import random
from pathlib import Path

import jsonschema
import pytest

from stretto import Plugins, UsageError, parse_yaml, read_text
from stretto_yaml.schema import build_schema

FLOW = """\
name: with-review
max_iterations: 4
steps:
  - name: implement
    agent: coder
    instruction_template: "{task}"
    allowed_tools: Read
    model: opus
    transitions:
      - {condition: done, next_step: review}
  - name: review
    agent: architect
    on_no_status: stay
    pass_previous_response: false
    transitions:
      - {condition: approved, next_step: COMPLETE}
"""


def load(scratch, text):
    project = scratch.project()
    workflow = project.catalog.workflow(str(scratch.write("flow.yaml", text)))
    project.check(workflow)
    return workflow


def test_a_file_becomes_a_workflow(scratch):
    workflow = load(scratch, b"\xef\xbb\xbf" + FLOW.replace("\n", "\r\n").encode())
    first, second = workflow.steps
    assert (workflow.name, workflow.max_iterations) == ("with-review", 4)
    assert (first.instruction, first.agent.tools, first.agent.model) == ("{task}", ("Read",), "opus")
    assert (second.keys, second.pass_previous_response) == ({"on_no_status": "stay"}, False)


def test_the_project_beats_the_user_and_the_built_in_workflow(scratch):
    scratch.write("~/.stretto/workflows/default.yaml", FLOW.replace("with-review", "users"))
    assert scratch.project().catalog.workflow("default").name == "users"
    scratch.write(".takt/workflows/default.yml", FLOW)
    assert scratch.project().catalog.workflow("default").name == "with-review"


def test_an_agents_path_starts_at_the_root_and_then_beside_the_workflow(scratch):
    scratch.write(".stretto/workflows/w.yaml", "steps: [{name: a, agent: ./p.md}]")
    for path in (".stretto/workflows/p.md", "p.md"):
        scratch.write(path, path)
        assert scratch.project().catalog.workflow("w").steps[0].agent.prompt == path


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("agent: coder", "agent: codr", ":5: agent: unknown agent 'codr'. Did you mean 'coder'"),
        ("transitions:", "transitons:", ":9: .*Did you mean 'transitions'"),
        ("next_step: review", "next_step: reveiw", ":10: unknown step 'reveiw'. Did you mean 'review'"),
        ("stay", "sty", ":13: on_no_status: .*Did you mean 'stay'"),
        ("max_iterations: 4", "max_iterations: 0", ":2: max_iterations must be 1 or more"),
        ('"{task}"', "{task}", ":6: instruction_template: expected text .put it in quotes"),
        ("model: opus", "instruction: Go", ":4: .*not both"),
        (", next_step: review", "", ":10: .*'next_step' is missing"),
        ("name: review", "name: implement", ":11: there is already a step named 'implement'"),
        ("max_iterations: 4", "initial_step: reveiw", ".*: initial_step: unknown step 'reveiw'. Did you mean 'review'"),
        ("condition: done", "condition: 'done('", ":10: unknown condition 'done\\('. The installed kinds are"),
        ("agent: coder", "run: make", ":4: .*model and allowed_tools belong on a step that has an agent"),
        (FLOW, "steps: [{name: a/b, agent: coder}]", ":1: a step cannot be named 'a/b'"),
        (FLOW, "steps: [{name: COMPLETE, agent: coder}]", ":1: a step cannot be named 'COMPLETE'"),
        (FLOW, "steps: []", ".*at least one step"),
        (FLOW, "", ": expected a mapping"),
    ],
)
def test_a_mistake_is_named_with_its_line(scratch, right, wrong, message):
    with pytest.raises(UsageError, match=f"flow.yaml{message}"):
        load(scratch, FLOW.replace(right, wrong, 1))


def test_the_schema_accepts_the_built_in_workflows(scratch):
    schema = json.loads(scratch.stretto("schema").stdout)
    files = [Path(entry.source) for entry in scratch.project().catalog.entries("workflow")]
    assert len(files) >= 4
    for text in [FLOW, *map(read_text, files)]:
        jsonschema.validate(parse_yaml(text, "flow"), schema)


def test_the_schema_and_the_loader_refuse_the_same_damage(scratch):
    chance, validator = random.Random(1), jsonschema.Draft7Validator(build_schema(Plugins()))
    for _ in range(20):
        data = parse_yaml(FLOW, "flow")
        step = chance.choice(data["steps"])
        table = chance.choice([data, step, step["transitions"][0]])
        key = chance.choice(list(table))
        if chance.random() < 0.5:
            table[key + "x"] = table.pop(key)
        else:
            table[key] = chance.choice([{"odd": 1}, [[1]]])
        assert not validator.is_valid(data), data
        with pytest.raises(UsageError, match=r"flow\.yaml:\d+"):
            load(scratch, json.dumps(data, indent=1))
