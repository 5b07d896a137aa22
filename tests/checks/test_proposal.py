import pytest

from stretto_checks import propose


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, []),
        ({"tests/test_a.py": ""}, ["pytest -q"]),
        (
            {"pyproject.toml": "\ufeff[tool.pytest]\n[tool.ruff]", "uv.lock": ""},
            ["uv run pytest -q", "uv run ruff check"],
        ),
        ({"pyproject.toml": "tool = [", "package.json": "[]"}, []),
        ({"package.json": '{"scripts": {"test": "jest", "start": "x"}}', "yarn.lock": ""}, ["yarn run test"]),
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified && exit 1"}}'}, []),
        ({"manage.py": "", "shop/test_a.py": ""}, ["python manage.py test"]),
        ({"manage.py": "", "pytest.ini": ""}, ["pytest -q"]),
        ({"go.mod": "", "Makefile": "test:\n"}, ["go test ./..."]),
        ({"Makefile": "check:\r\ntest: build\r\n"}, ["make test"]),
    ],
)
def test_checks_are_proposed_from_a_projects_files(scratch, files, expected):
    for path, text in files.items():
        scratch.write(path, text)
    assert propose(scratch.root) == expected
