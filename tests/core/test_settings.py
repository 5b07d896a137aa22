import pytest
from attrs import frozen

from stretto import CoreSettings, UsageError, events, hookimpl, setting


@frozen
class Acme:
    token: str = setting("", "A credential.")
    quota: float = setting(10.0, "A limit.", option="--quota N", project=min)
    labels: tuple[str, ...] = setting((), "Some labels.", project=True)


@pytest.fixture(autouse=True)
def acme(scratch):
    class Plugin:
        @hookimpl
        def stretto_settings(self):
            return [Acme]

        @hookimpl
        def stretto_prepare(self, scope):
            self.seen = scope.settings.read(Acme)

    scratch.plugins.append(Plugin())
    return scratch.plugins[-1]


def test_later_layers_replace_values_and_add_to_lists(scratch):
    scratch.write("~/.stretto/config.yaml", "quota: 20\nlabels: [a, 1.10]\ntoken: 404")
    scratch.write(".stretto/config.yaml", b"\xef\xbb\xbfquota: 5\r\nlabels: on\r\nmodel:\r\n")
    assert scratch.project().settings.read(Acme) == Acme("404", 5, ("a", "1.10", "on"))
    assert scratch.project(quota=50).settings.read(Acme).quota == 50


def test_a_project_can_only_tighten(scratch, capsys):
    scratch.write(".stretto/config.yaml", "quota: 1000")
    assert scratch.project().settings.read(Acme).quota == 10
    assert "config.yaml:1: a project can only tighten 'quota'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("labels: a\ntoken: x", r"config.yaml:2: a project cannot set 'token'"),
        ("runner: local", "cannot set 'runner'"),
        ("qouta: 1", r"config.yaml:1: unknown setting 'qouta'. Did you mean 'quota'"),
        ("quota: nan", "quota: expected a number"),
        ("agents:\n  coder:\n    add_tool: [a]", r"config.yaml:3: .*Did you mean 'add_tools'"),
        ("requires: [acme>=2]", "'acme>=2' is not a name"),
        ("- a", "expected a mapping, not a list"),
        ("a: [", "not valid YAML"),
    ],
)
def test_bad_settings_are_named(scratch, text, message):
    scratch.write(".stretto/config.yaml", text)
    with pytest.raises(UsageError, match=message):
        scratch.run(agent="architect")


def test_a_projects_settings_are_not_read_through_a_link_that_leaves_it(scratch):
    (scratch.root / ".stretto").symlink_to(scratch.write("~/other/config.yaml", "labels: a").parent)
    with pytest.raises(UsageError, match="outside the project is not read"):
        scratch.run(agent="architect")


def test_a_run_carries_its_limits_and_stores_no_credential(scratch, acme):
    scratch.write("~/.stretto/config.yaml", "token: first-token\nquota: 3")
    scratch.model.script("Which?\n[A:BLOCKED]")
    scratch.run(agent="architect")
    assert "first-token" not in str([events.dump_event(event) for event in scratch.events])
    scratch.write("~/.stretto/config.yaml", "token: second-token\nquota: 9")
    scratch.resume()
    assert acme.seen == Acme("second-token", 3)


def test_settings_extend_an_agent(scratch):
    scratch.write("~/.stretto/config.yaml", "agents:\n  architect:\n    add_tools: Edit, Bash")
    scratch.write(".stretto/config.yaml", "agents: {architect: {model: big}}\naliases: {big: 'test:large'}")
    architect = scratch.project().catalog.agent("architect")
    assert architect.tools[-2:] == ("Edit", "Bash") and architect.model == "big"


def test_a_run_keeps_the_model_that_the_environment_gave_it(scratch, monkeypatch):
    scratch.write("~/.stretto/config.yaml", "model: 'test:configured'")
    scratch.model.script("Which? [A:BLOCKED]", "Fine.")
    scratch.run(agent="architect")
    monkeypatch.delenv("STRETTO_MODEL")
    scratch.resume("This.")
    assert [request.model for request in scratch.model.requests] == ["test:model"] * 2


def test_the_order_in_which_a_model_is_chosen(scratch, monkeypatch):
    flow = "steps: [{name: a, agent: architect, model: big}, {name: b, agent: architect}]"
    scratch.write(".stretto/config.yaml", "model: 'test:configured'\naliases: {big: 'test:large'}")
    scratch.model.respond = lambda request: "Fine."
    scratch.run(flow=flow, model="test:option")
    scratch.run(flow=flow)
    monkeypatch.delenv("STRETTO_MODEL")
    scratch.run(flow=flow)
    chosen = [request.model.removeprefix("test:") for request in scratch.model.requests]
    assert chosen == ["option", "option", "large", "model", "large", "configured"]
    assert scratch.project().settings.read(CoreSettings).model == "test:configured"


def test_a_misspelt_agent_is_named(scratch, capsys):
    scratch.model.script("Fine.")
    scratch.run(agent="architect", agents={"codr": {"model": "opus"}, "elsewhere": {"model": "opus"}})
    said = capsys.readouterr().err
    assert "unknown agent 'codr'. Did you mean 'coder'?" in said and "elsewhere" not in said
