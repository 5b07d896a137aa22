import json
import os
import random

import pytest
from ruamel.yaml import YAML

from stretto import UsageError, locate, parse_yaml, read_text

TEXTS = [
    "",
    "on",
    "no",
    "null",
    "true",
    "1.10",
    "007",
    "a: b",
    "*x",
    "# c",
    " lead",
    "two\nlines",
    "テスト",
    "'",
    '"',
    "<",
]


def value(chance, depth=0):
    kind = chance.randrange(6 if depth < 4 else 4)
    if kind == 4:
        return [value(chance, depth + 1) for _ in range(chance.randrange(4))]
    if kind == 5:
        return {chance.choice(TEXTS[1:]): value(chance, depth + 1) for _ in range(chance.randrange(4))}
    return chance.choice([TEXTS, TEXTS, [None, True, False], [0, -7, 404, 2.5]][kind])


@pytest.mark.parametrize("flow", [False, True])
def test_whatever_a_yaml_library_writes_comes_back(flow, tmp_path):
    chance, writer, file = random.Random(1), YAML(typ="safe", pure=True), tmp_path / "f.yaml"
    writer.default_flow_style = flow
    for _ in range(150):
        data = {"top": value(chance)}
        writer.dump(data, file)
        assert parse_yaml(read_text(file), "f") == data
        assert parse_yaml(json.dumps(data, ensure_ascii=False), "f") == data


def test_any_text_is_data_or_an_error_that_names_the_file():
    chance = random.Random(2)
    pieces = [*"[]{}:,-?*&!|>'\"#%@\n\t\x01", ": ", "- ", "\n  ", "a", "&a ", "*a", "<<: ", "---\n", "...\n", "!!set "]
    errors = []
    for _ in range(3000):
        try:
            json.dumps(parse_yaml("".join(chance.choices(pieces, k=chance.randrange(12))), "f.yaml"))
        except UsageError as error:
            errors.append(str(error))
    assert 500 < len(errors) < 2900 and all(error.startswith("f.yaml") for error in errors)


def test_a_value_that_would_change_as_a_number_or_a_truth_stays_as_typed():
    assert parse_yaml("[on, no, 1.10, 007, 1e3, 2027-01-02, 1:30, 3, 2.5, True, ~]", "f") == [
        *("on", "no", "1.10", "007", "1e3", "2027-01-02", "1:30"),
        *(3, 2.5, True, None),
    ]


def test_colons_and_question_marks_need_no_quotes_inside_brackets():
    assert parse_yaml("{tools: [mcp:time, mcp:*], ask: Ship it?}", "f") == {
        "tools": ["mcp:time", "mcp:*"],
        "ask": "Ship it?",
    }


def test_keys_know_their_lines():
    data = parse_yaml("a: 1\n\nb:\n  - c: 2\n    d: 3\n", "f", first_line=11)
    assert [locate(data, "a"), locate(data, "b"), locate(data["b"][0]), locate(data["b"][0], "d")] == [
        *("f:11", "f:13", "f:14", "f:15")
    ]


def test_a_mappings_own_keys_beat_merged_ones():
    assert parse_yaml("a: &a {x: 1, y: 1}\nb: {x: 2, <<: *a}\nc: {<<: *a, y: 2}", "f") == {
        "a": {"x": 1, "y": 1},
        "b": {"x": 2, "y": 1},
        "c": {"x": 1, "y": 2},
    }


def test_a_tag_builds_nothing():
    assert parse_yaml("!!python/object/apply:os.getcwd []", "f") == []


def test_documents_at_the_limits_are_read():
    assert json.dumps(parse_yaml("[" * 100 + "]" * 100, "f")).count("[") == 100
    assert len(parse_yaml("- a\n" * 99_999, "f")) == 99_999


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
TOWER = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(110))
REFUSED = {
    "deep": ("[" * 101 + "]" * 101, "f:1: nested deeper than the limit of 100"),
    "endless": ("[" * 500_000, "f:1: nested deeper than the limit of 100"),
    "deep by aliases": (TOWER, "nested deeper than the limit of 100"),
    "wide": ("- a\n" * 100_000, "limit of 100,000 nodes"),
    "wide by aliases": (BOMB, "limit of 100,000 nodes"),
    "long by aliases": (f"- &a {'a' * 500_000}\n" + "- *a\n" * 10_000, "limit of 100,000 nodes"),
    "circular": ("&a [*a]", "no anchor is named 'a'"),
    "repeated key": ("a: 1\nb: 2\na: 3", "f:3: the key 'a' is already set on line 1"),
    "two documents": ("a: 1\n---\na: 2", "f:2: a second YAML document"),
    "no-break space": ("a:\xa01\nb: 2", "f:2: .*no-break spaces"),
    "fenced": ("```yaml\na: 1\n```", "f:1: .*Remove the ``` lines"),
    "tab": ("a:\n\tb: 1", "f:2: not valid YAML"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=list(REFUSED))
def test_refusals_name_their_cause(text, message):
    with pytest.raises(UsageError, match=message):
        parse_yaml(text, "f")


@pytest.mark.parametrize("saved", [b"a\nb\n", b"a\r\nb\r\n", b"a\rb\r", b"\xef\xbb\xbfa\r\nb\n"])
def test_any_line_ending_and_a_bom(tmp_path, saved):
    (tmp_path / "f").write_bytes(saved)
    assert read_text(tmp_path / "f") == "a\nb\n"


def test_files_that_cannot_be_definitions(tmp_path):
    (tmp_path / "big").write_bytes(b"a" * (2**20 + 1))
    (tmp_path / "wide").write_bytes("a: 1".encode("utf-16-le"))
    (tmp_path / "latin").write_bytes("café".encode("cp1252"))
    os.mkfifo(tmp_path / "pipe")
    causes = {"big": "1 MB", "wide": "UTF-8", "latin": "UTF-8", "pipe": "regular file", "gone": "No such file"}
    for name, cause in causes.items():
        with pytest.raises(UsageError, match=f"{name}: .*{cause}"):
            read_text(tmp_path / name)
