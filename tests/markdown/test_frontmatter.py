import json
import random

import pytest

from stretto import Project, UsageError

MENDED = [
    ("globs: *.ts", {"globs": "*.ts"}),
    ("globs: **/*.{ts,tsx}, *.js # the front end", {"globs": "**/*.{ts,tsx}, *.js"}),
    ("globs: [*.ts, **/*.{js,jsx}, 'a b']", {"globs": ["*.ts", "**/*.{js,jsx}", "a b"]}),
    ("globs: {src,lib}/**", {"globs": "{src,lib}/**"}),
    ("globs:\n  - *.ts\n  - src/**\n  - '*.js'", {"globs": ["*.ts", "src/**", "*.js"]}),
    ("globs:\n  - src/**\n  - !src/old/**", {"globs": ["src/**", "!src/old/**"]}),
    ("globs:*.ts", {"globs": "*.ts"}),
    ("triggers:\n\t- git\n\t- @bot", {"triggers": ["git", "@bot"]}),
    ("triggers:\n- on\n- null", {"triggers": ["on", "null"]}),
    ("triggers: [null, nil]", {"triggers": ["null", "nil"]}),
    (" description: Use when: asked\n triggers:\n - git", {"triggers": ["git"]}),
    ('"triggers": [git]\nglobs: *.c', {"triggers": ["git"], "globs": "*.c"}),
    ('{"triggers": ["git"]}', {"triggers": ["git"]}),
    ("A stray title\ntriggers: [git]", {"triggers": ["git"]}),
    ("contains: [a-z]+\\(", {"contains": "[a-z]+\\("}),
    ("requires: {django: >=4.2,<5, react: ^18}", {"requires": {"django": ">=4.2,<5", "react": "^18"}}),
    ("requires:\n  django: >=5", {"requires": {"django": ">=5"}}),
    ("inputs:\n- name: A\n  description: Say: what", {"inputs": [{"name": "A", "description": "Say: what"}]}),
    ("content: x\nhandler: y\ntype: odd\nbroken: [\ntriggers: git", {"triggers": "git"}),
    ("triggers:\xa0[git,\xa0svn]", {"triggers": ["git", "svn"]}),
    ("description: \nglobs: \ntriggers: []", {}),
    ("# only a comment", {}),
    ("triggers:\n  keywords: [git]\n  phases: [plan]", {"triggers": ["git"]}),
    ("triggers:\n- keyword: git\n-\n- svn", {"triggers": ["git", "svn"]}),
    ("triggers:\n- keyword: ''\nglobs: ['']", {}),
    ("triggers: [npm]\nrequires: [npm, yes]", {"triggers": ["npm"]}),
]


@pytest.fixture
def load(scratch):
    plugins = scratch.project().plugins
    plugins.installed = []  # Without the packs, whose files would be read again for each case.
    project = Project(scratch.root, plugins=plugins)

    def load(content):
        file = scratch.write(".stretto/microagents/one.md", content.encode())
        entries = project.plugins.collect("stretto_agent_sources", project=project, kind="microagent")
        return next(entry for _, entry in entries if entry.source == str(file)).load()

    return load


@pytest.mark.parametrize(("head", "keys"), MENDED)
def test_frontmatter_as_people_type_it(load, head, keys):
    found = load(f"---\n{head}\n---\nBody")
    assert (found.keys, found.body) == (keys, "Body")


@pytest.mark.parametrize(
    "written", ["Use when: asked", "[WIP] Later", "[a, b]", '"Quoted" word', "`code` first", "{{ x }}", "*Bold*"]
)
def test_a_description_is_text(load, written):
    assert load(f"---\ndescription: {written}\n---\n").description == written


def test_a_description_that_runs_on_with_examples(load):
    example = '<example>\nContext: a thing\nuser: "Hi"\nassistant: "Hello" there\n</example>\n'
    found = load(f"---\ndescription: Use for: reviews\n{example * 2}triggers: [git]\n---\nBody")
    assert found.description.startswith("Use for: reviews") and found.keys == {"triggers": ["git"]}


@pytest.mark.parametrize("text", ["Plain", "Above\n---\na: b\n---\nBelow", "---\nA title\n---\nText", "---\n\nText"])
def test_rules_of_dashes_in_prose_lose_nothing(load, text):
    assert load(text).body == text


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n---\ntriggers: [git]\nBody", "one.md:2: .*closing line"),
        ("---\ntriggers: [git\n---\n", "one.md:3: not valid YAML"),
        ("---\ntriggers: a\ntriggers: b\n---\n", "one.md:3: .*already set on line 2"),
        ("\n\n---\ndescription: a: b\n  c\nglobs: *.c\ntriggers: {a: b}\n---\n", "one.md:7: triggers: expected text"),
        ("---\ncontains: (\n---\n", "contains: not a regular expression"),
        ("---\nrequires: {django: new}\n---\n", "'new' is not a range"),
        ("---\nrequires: [django>=5]\n---\n", "one.md:2: requires: expected a mapping"),
        ("<!-- a\nb -->\n---\ncontains: [a]\n---\n", "one.md:4: contains: expected text"),
        ("---\ninputs: [{about: x}]\n---\n", "each needs a name"),
        pytest.param(f"---\n{BOMB}---\n", "limit of 100,000 nodes", id="bomb"),
    ],
)
def test_what_cannot_be_mended_is_named(load, text, message):
    with pytest.raises(UsageError, match=message):
        load(text)


def test_order_layout_and_line_endings_change_nothing(load):
    chance = random.Random(1)
    for _ in range(60):
        chosen = {next(iter(keys)): (head, keys) for head, keys in chance.sample(MENDED[:10] + MENDED[14:18], 4)}
        lines = [head for head, _ in chosen.values()] + chance.sample(["description: a: b", "x: [", "# c", ""], 2)
        chance.shuffle(lines)
        text = (
            chance.choice(["", "\ufeff", "\n", "<!-- Generated -->\n"])
            + "--- \n"
            + "\n".join(lines)
            + "\n---\t\nA\n---\nB\n"
        )
        found = load(text.replace("\n", chance.choice(["\n", "\r\n", "\r"])))
        assert (found.keys, found.body) == ({key: keys[key] for key, (_, keys) in chosen.items()}, "A\n---\nB"), text


def test_any_frontmatter_loads_as_json_or_is_refused_by_name(load):
    chance, errors = random.Random(2), []
    pieces = [*"[]{}:,*&!|>'\"#\n\t", ": ", "\n- ", "\n  ", "a", "\ntriggers:", "\nrequires:", "\ninputs:", "\nname: "]
    for _ in range(100):
        try:
            json.dumps(load(f"---\nglobs:{''.join(chance.choices(pieces, k=chance.randrange(10)))}\n---\n").keys)
        except UsageError as error:
            errors.append(str(error))
    assert 0 < len(errors) < 100 and all("one.md" in error for error in errors)
