import pytest
from happened import notices

from stretto import Backend, Model, Reply, Usage, UsageError, hookimpl
from stretto_script.testing import call

TWO = "steps: [{name: one, agent: architect}, {name: two, agent: architect}]"


def spend(scratch, cost=0.0, **tokens):
    """A model that works for ever."""
    usage = Usage(requests=1, cost_usd=cost, **tokens)
    scratch.model.respond = lambda request: Reply(calls=(call("nope", turn=len(request.messages)),), usage=usage)


@pytest.mark.parametrize(
    ("usage", "options", "requests"),
    [
        ({"cost": 4.0}, {}, 3),
        ({"cost": 0.1}, {"max_cost": 0.8}, 8),
        ({"cost": 0.1}, {"max_cost": 0}, 0),
        ({"input_tokens": 90, "cached_tokens": 90, "output_tokens": 10}, {"max_tokens": 200}, 2),
        ({}, {"max_step_requests": 3}, 3),
        ({}, {}, 200),
        ({"cost": 1.0, "input_tokens": 5}, {"max_cost": 2, "max_tokens": 10, "max_step_requests": 2}, 2),
    ],
)
def test_a_limit_pauses_carries_over_and_goes_on_as_the_pause_says(scratch, usage, options, requests):
    spend(scratch, **usage)
    assert scratch.run(agent="architect", **options).usage.requests == requests
    again = scratch.resume()
    assert len(scratch.model.requests) == requests
    assert all(f"--{name.replace('_', '-')}" in again.reason for name in again.higher_limits)
    scratch.model.respond = lambda request: "Done."
    assert scratch.resume(**again.higher_limits).outcome == "completed"


def test_a_raised_limit_is_kept_for_later_resumes(scratch):
    spend(scratch, cost=1.0)
    scratch.run(agent="architect", max_cost=1)
    scratch.resume(max_cost=3)
    assert "(--max-cost) is $3" in scratch.resume().reason and len(scratch.model.requests) == 3


def test_cost_is_the_whole_runs_and_requests_are_each_steps(scratch):
    scratch.model.respond = lambda request: Reply("Done.", usage=Usage(requests=1, cost_usd=1.0))
    assert scratch.run(flow=TWO, max_step_requests=1).outcome == "completed"
    assert scratch.run(flow=TWO, max_cost=1).outcome == "paused"


@pytest.mark.parametrize(
    ("user", "project", "requests"),
    [("", "max_cost: 50", 10), ("", "max_cost: 2", 2), ("max_cost: 3", "max_cost: 5", 3), ("max_cost: 20", "", 20)],
)
def test_a_project_can_only_tighten(scratch, user, project, requests):
    scratch.write("~/.stretto/config.yaml", user)
    scratch.write(".stretto/config.yaml", project)
    spend(scratch, cost=1.0)
    assert scratch.run(agent="architect").usage.requests == requests


@pytest.mark.parametrize("value", ["-1", "nan", "inf", "$5", ""])
def test_a_budget_that_is_no_amount_is_refused(scratch, value):
    with pytest.raises(UsageError, match="max_cost"):
        scratch.run(agent="architect", max_cost=value)


def test_a_cost_limit_is_refused_where_the_price_is_unknown(scratch):
    scratch.model.priced = False
    with pytest.raises(UsageError, match=r"price of test:model is unknown.*--max-tokens"):
        scratch.run(agent="architect", max_cost=10)
    assert not scratch.model.requests


def test_an_announced_token_limit_stands_in_and_a_project_cannot_raise_it(scratch):
    scratch.model.priced = False
    spend(scratch, cost=None, input_tokens=2_000_000)
    finished = scratch.run(agent="architect")
    assert (finished.usage.requests, finished.usage.cost_usd) == (3, None) and "5,000,000" in notices(scratch)
    assert scratch.resume(**finished.higher_limits).usage.requests == 6
    scratch.write(".stretto/config.yaml", "max_tokens: 900000000")
    assert scratch.run(agent="architect").usage.requests == 3


def test_an_unknown_price_does_not_hide_what_other_models_cost(scratch, monkeypatch):
    class Local:
        @hookimpl
        def stretto_backends(self):
            return [Backend("local", lambda scope, name: Model(lambda request, progress: Reply("Done.")))]

    scratch.plugins.append(Local())
    spend(scratch, cost=4.0, input_tokens=9_000_000)
    finished = scratch.run(flow=TWO.replace("one,", "one, model: 'local:small',"))
    assert finished.higher_limits == {"max_cost": 24} and "local:small is unknown" in notices(scratch)
