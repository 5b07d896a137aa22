import json
import random
from contextlib import suppress

import pytest

from stretto import UsageError
from stretto_takt import expressions

DATA = {
    "n": 2,
    "yes": True,
    "s": 'a "&&" \\ b',
    "tags": ["x", 1],
    "rows": [{"id": 1, "ok": False}, {"id": 2, "ok": True}],
}


def evaluate(text):
    return expressions.evaluate(text, lambda path: expressions.follow(DATA, path[2:]))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("true || false && false", True),
        ("(true || false) && false", False),
        ("structured.a.yes == 1", False),
        ('structured.a.n == "2"', False),
        ("structured.a.gone.deeper == null", True),
        ("structured.a.gone < 1", False),
        ("structured.a.rows.length >= 2 && structured.a.rows[1].ok", True),
        ("exists(structured.a.rows, item.id == 1 && item.ok == true)", False),
        ("exists(structured.a.rows, item.id == structured.a.n && item.ok)", True),
        ('contains(structured.a.tags, "x") && !contains(structured.a.tags, true)', True),
    ],
)
def test_expressions(text, value):
    assert evaluate(text) is value


def generate(rng, depth):
    """An expression, with the value that it must have."""
    if depth == 0:
        number, text = rng.randint(-1, 4), rng.choice([DATA["s"], "||", ")"])
        return rng.choice(
            [
                (f"structured.a.n<={number}", DATA["n"] <= number),
                (f"{number} != structured.a.n", number != DATA["n"]),
                (f"structured.a.s == {json.dumps(text)}", text == DATA["s"]),
            ]
        )
    groups = [[generate(rng, rng.randrange(depth)) for _ in range(rng.randint(1, 3))] for _ in range(rng.randint(1, 3))]
    text = " || ".join("&&".join(text for text, _ in group) for group in groups)
    value = any(all(value for _, value in group) for group in groups)
    return rng.choice([(f"({text})", value), (f"!({text})", not value)])


def test_generated_expressions_have_their_value_and_damaged_ones_a_plain_error():
    rng = random.Random(1)
    for _ in range(300):
        text, value = generate(rng, 3)
        assert evaluate(text) is value, text
        cut = rng.randrange(len(text))
        with suppress(UsageError):
            evaluate(text[:cut] + rng.choice(['"', "(", ")", "=", ",", "\\", ""]) + text[cut + 1 :])


@pytest.mark.parametrize(
    "text",
    [
        *("", "1 ==", "a == 1", "(true", "true)", '"open', "1 = 1", "(" * 999, "!" * 99_999 + "true"),
        *('"a" "b"', "1 < 2 < 3", "(1, 2)", "exists", "true || exists(null, 1 1)", "contains(1)", "atom(1)"),
    ],
    ids=lambda text: text[:30],
)
def test_nonsense_is_refused(text):
    with pytest.raises(UsageError):
        evaluate(text)
