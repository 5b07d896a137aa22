import pytest

from stretto import events
from stretto_script.testing import call, told

FILES = ["a.ts", "src/b.tsx", "src/old/c.ts", "lib/src/d.js", ".ci/e.yml"]


def firing(scratch, head, paths):
    """The paths that fire the microagent, each in a conversation of its own."""
    scratch.write(".stretto/microagents/rule.md", f"---\n{head}\n---\nTEXT-rule")
    scratch.model.script(*(answer for path in paths for answer in (call("Read", file_path=path), "Done.")))
    steps = ", ".join(f"{{name: s{index}, agent: architect}}" for index in range(len(paths)))
    assert scratch.run(flow=f"steps: [{steps}]").outcome == "completed"
    after = scratch.model.requests[1::2]
    return [path for path, request in zip(paths, after, strict=True) if "TEXT-rule" in request.messages[-1].text]


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        ("*.ts", ["a.ts", "src/old/c.ts"]),
        ("*.{tsx,js}, *.yml", ["src/b.tsx", "lib/src/d.js", ".ci/e.yml"]),
        ('"*.js", "*.yml"', ["lib/src/d.js", ".ci/e.yml"]),
        ("src/*", ["src/b.tsx"]),
        ("./src/**/*.ts*", ["src/b.tsx", "src/old/c.ts"]),
        ("/*.ts", ["a.ts"]),
        ("src/", ["src/b.tsx", "src/old/c.ts", "lib/src/d.js"]),
        ("src/old, .ci, a.t", ["src/old/c.ts", ".ci/e.yml"]),
        ("[/src, '!old']", ["src/b.tsx"]),
        ("[src/**, '!src/old/**']", ["src/b.tsx"]),
        ("'{*.js,src/*.tsx}'", ["src/b.tsx", "lib/src/d.js"]),
        ("'[abcdef].t?'", ["a.ts", "src/old/c.ts"]),
        ("**/*", FILES),
    ],
)
def test_globs(scratch, globs, expected):
    for path in FILES:
        scratch.write(path, "code")
    assert firing(scratch, f"globs: {globs}", FILES) == expected


def test_a_route_in_square_brackets_is_a_folders_name(scratch):
    paths = ["app/[locale]/[[...slug]]/page.tsx", "app/l/s/page.tsx"]
    for path in paths:
        scratch.write(path, "code")
    assert firing(scratch, "globs: app/[locale]/[[...slug]]/*.tsx", paths) == paths[:1]


@pytest.mark.parametrize(("paths", "expected"), [("paths: '*.py'", ["b.py"]), ("", ["b.py", "c.txt"])])
def test_contains(scratch, paths, expected):
    scratch.write("a.py", "# import orm\n")
    scratch.write("b.py", b"# caf\xe9\r\nimport orm\r\n")
    scratch.write("c.txt", b"\xef\xbb\xbfimport orm")
    assert firing(scratch, f"{paths}\ncontains: ^import orm$", ["a.py", "b.py", "c.txt", "gone.py"]) == expected


def test_a_change_fires_by_the_new_content_and_only_once(scratch):
    scratch.write(".stretto/microagents/rule.md", "---\ncontains: orm\n---\nTEXT-rule")
    texts = {"a.py": "plain", "b.py": "orm", "c.py": "orm"}
    results = scratch.use(*(call("Write", file_path=path, content=text) for path, text in texts.items()))
    assert ["TEXT-rule" in result.text for result in results] == [False, True, False]


@pytest.mark.parametrize("head", ["contains: ^(a|aa)+$", "globs: '{1..5000}'"])
def test_a_pattern_without_end_is_a_warning_given_once(scratch, head):
    scratch.write("a.txt", "a" * 200 + "b")
    assert not firing(scratch, head, ["a.txt", "a.txt"])
    assert sum(isinstance(event, events.Notice) and "rule.md" in event.text for event in scratch.events) == 1


def test_the_standard_pack_sends_only_what_applies(scratch, capsys):
    scratch.write("requirements.txt", "pydantic==2.9\nsqlalchemy==1.4\n")
    scratch.write("models.py", "import sqlalchemy\nfrom pydantic import BaseModel\n")
    scratch.write("deploy/compose.prod.yaml", "services: {}")
    scratch.use(call("Read", file_path="models.py"), call("Read", file_path="deploy/compose.prod.yaml"))
    names = {one.name for event in scratch.events for one in getattr(event, "activations", ())}
    assert names == {"bug_fix", "feature", "pr_review", "pydantic_2", "docker"}
    assert len(scratch.model.requests[0].system) < 700 and "model_dump" in told(scratch.model.requests[-1])
    assert not capsys.readouterr().err
