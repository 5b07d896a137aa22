"""The page, in a real browser."""

import random
import shutil
from itertools import combinations
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from stretto import Agent, Reply, Step, Transition, Usage, Workflow, hookimpl
from stretto_journal import find, report
from stretto_script.testing import call

HOSTILE = "\"'><img src=x onerror=alert(1)><script>alert(2)<\\x2fscript>{{ 6 * 7 }}&amp;"
CLOSING = "</title></pre></svg></details></style><img src=y><script>alert(3)</script>"
NESTED = """
    steps:
      - name: reviews
        parallel: [{name: style, agent: architect}, {name: deep, call: inner}]
        transitions: [{condition: any(rejected), next_step: reviews}, {condition: always, next_step: COMPLETE}]
      - {name: never, agent: architect}
"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_page() as page:
        yield page


def show(page, scratch):
    page.set_content(report(scratch.project(), find(scratch.project())))


def test_hostile_text_stays_text_and_nothing_is_fetched(scratch, page):
    text = HOSTILE + CLOSING

    class Results:
        @hookimpl(trylast=True)
        def stretto_finish(self, scope):
            scope.notice(text, "warning")
            scope.record("diff", f"diff --git a/x b/{text}\n@@ {text}\n+{text}\n")
            return {"checks": [{"command": text, "passed": False}], "branch": text}

    scratch.plugins.append(Results())
    agent = Agent(name=HOSTILE, prompt=text, tools=("Write",))
    step = Step(name=HOSTILE, agent=agent, transitions=(Transition(f'status("{text}")', "COMPLETE"),))
    scratch.model.script(call(text, **{text: text}), call("Write", file_path="a", content=text), f"{text}\n[A:BLOCKED]")
    scratch.run(text, workflow=Workflow(name=text, steps=(step,)))
    scratch.resume(text)
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(url := Path(scratch.stretto("report").stdout.strip()).as_uri())
    assert fetched == [url] and page.locator("img, script, [onerror]").count() == 0
    assert page.locator("h1").inner_text() == text and page.title().startswith(text)
    assert page.locator("main").text_content().count(text) > 15


def test_the_drawing_shows_the_path_and_leads_to_each_transcript(scratch, page):
    scratch.write(".stretto/workflows/inner.yaml", "steps: [{name: look, agent: architect, model: 'test:other'}]")
    verdicts = iter(["Too long.\n[A:REJECT]", "Tidy.\n[A:APPROVE]"])
    usage = Usage(requests=1, cost_usd=0.25)
    scratch.model.respond = lambda one: Reply(next(verdicts) if "style" in one.conversation else "Seen.", usage=usage)
    assert scratch.run(flow=NESTED).outcome == "completed"
    show(page, scratch)
    assert page.locator(".reached > a > .name").all_text_contents() == ["reviews ×2", "style ×2", "deep ×2", "look ×2"]
    assert page.locator(".unreached > a > .name").all_text_contents() == ["never"]
    assert {"any(rejected)", "always"} <= set(page.locator(".taken .label").all_text_contents())
    reply = page.locator(".said", has_text="Tidy.")
    assert not reply.is_visible()
    page.locator("a.step", has_text="style").click()
    assert reply.is_visible() and not page.get_by_text("No step began").count()
    rows = {(cells[0], cells[1], cells[-1]) for cells in map(str.split, page.locator("tbody tr").all_inner_texts())}
    assert rows == {("reviews/style", "test:model", "$0.50"), ("reviews/deep/look", "test:other", "$0.50")}


def test_it_follows_the_colour_scheme_and_fits_a_phone(scratch, page):
    scratch.model.script("x" * 500)
    scratch.run("y" * 500, agent="architect")
    page.set_viewport_size({"width": 375, "height": 700})
    show(page, scratch)
    shades = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        shades.append(int(page.evaluate("getComputedStyle(document.body).backgroundColor")[4:].split(",")[0]))
    assert shades[0] > 200 > 50 > shades[1]
    assert page.evaluate("document.documentElement.scrollWidth") == 375


@pytest.mark.parametrize("seed", range(6))
def test_nothing_in_a_drawing_overlaps_or_is_cut_off(scratch, page, seed):
    chance = random.Random(seed)
    names = [f"{'step-' * chance.randrange(8)}{number}" for number in range(chance.randint(1, 9))]
    steps = []
    for name in names:
        targets = chance.choices([*names, "COMPLETE", "ABORT"], k=chance.randrange(6))
        transitions = tuple(Transition(chance.choice(["ok", "実装完了", "no-" * 20]), one) for one in targets)
        steps.append(Step(name=name, agent=Agent(name="agent"), transitions=transitions))
    scratch.run(workflow=Workflow(name="random", steps=tuple(steps), initial_step=chance.choice(names)))
    show(page, scratch)
    edges = "all => all.map(one => one.getBoundingClientRect()).filter(one => one.width)"
    (whole,), parts = (page.locator(one).evaluate_all(edges) for one in (".drawing", ".box, .label"))
    for one in [*parts, *page.locator(".arrow").evaluate_all(edges)]:
        assert whole["left"] <= one["left"] and one["right"] <= whole["right"] and one["bottom"] <= whole["bottom"]
    # An arrow that goes round starts at the side of one box and ends at the side of another.
    boxes = page.locator(".box").evaluate_all(edges)
    for side, tip in (("left", "right"), ("right", "left")):
        for arrow in page.locator(f".arrow.{side}").evaluate_all(edges):
            for y in (arrow["top"], arrow["bottom"]):
                assert any(box["top"] < y < box["bottom"] and abs(box[side] - arrow[tip]) < 1 for box in boxes)
    for a, b in combinations(parts, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]
