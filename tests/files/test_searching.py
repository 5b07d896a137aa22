import os
import random
import re
import shutil
import time

import pytest

from stretto import ToolError
from stretto_files import FileOps, fingerprint, search
from stretto_files.finding import glob, grep
from stretto_files.folder import Folder
from stretto_files.patterns import Pattern
from stretto_files.tree import walk

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(1, 8))]
RULE_PARTS = r"a,b,x,*,**,*.py,?,[a-c],[!a]*,a*.?,\#1,\[x],y\ ,x  ,[[:upper:]]".split(",")  # noqa: SIM905
ATOMS = r"""\. \( \| \w \W \s \S \d \b \B \A \Z \r \x61 \xe9 \p{Lu} \1 [ab] [^(] []|] [[:alpha:]] {2} {,1} {1,2} {e}
    (?i) (?s) (?!a) (?!\s) (?<![^a]) (?=$) (?<=(a)) (?>\s*) (a|b) (a|) (?:b)""".split()  # noqa: SIM905


@pytest.mark.parametrize("seed", SEEDS)
def test_the_files_are_those_that_git_lists(scratch, seed):
    chance = random.Random(seed)
    for folder in ("", "a/", "a/b/", "b/", "a/b/a/", "c d/"):
        for name in ("x", "x.py", "ab.c", "#1", "[x]", "y ", "Z"):
            scratch.write(folder + name)
    scratch.git("init", "-q")
    for _ in range(120):
        for file in (".gitignore", "a/.gitignore", ".git/info/exclude"):
            rules = (
                chance.choice(["", "", "!", "/", "#"])
                + "/".join(chance.choices(RULE_PARTS, k=chance.choice([1, 1, 2, 3, 4])))
                + chance.choice(["", "", "/"])
                for _ in range(4)
            )
            scratch.write(file, (chance.choice(["", "\ufeff"]) + chance.choice(["\n", "\r\n"]).join(rules)).encode())
        listed = scratch.git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
        assert sorted(walk(scratch.root, scratch.root)) == sorted(listed)


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
@pytest.mark.parametrize("seed", SEEDS)
def test_results_are_the_same_with_ripgrep_without_it_and_with_no_shortcut(scope, monkeypatch, seed):
    chance = random.Random(seed)
    pieces = [*"abAB İıiKk\u212aſsé.(|-{", "ab", "\n", "\r\n", "\r", "\t", "\udce9", "\udcf0\udc9f", "٣", "😀"]
    texts = {}
    for index in range(30):
        text = chance.choice(["", "", "\ufeff", "\0", "\udcff\udcfe"]) + "".join(
            chance.choices(pieces, k=chance.choice([2, 8, 30]))
        )
        (scope.workspace / f"-{index} \n").write_bytes(data := text.encode(errors="surrogateescape"))
        if b"\0" not in data:
            texts[f"-{index} \n"] = re.split(r"\r?\n", re.sub(r"\r?\n\Z", "", data.decode("utf-8-sig", "replace")))
    monkeypatch.setattr(search, "FEW_FILES", 0)
    for _ in range(300):
        pattern = "".join(chance.choices([*"aabbAiksé.^$|*+?() -{}\ufffd", *ATOMS], k=chance.randint(1, 5)))
        ignore_case = chance.random() < 0.4
        try:
            line = Pattern(pattern, ignore_case).line
        except ToolError:
            continue
        expected = [
            f"{name}:{number}:{text}"
            for name, lines in sorted(texts.items())
            for number, text in enumerate(lines, 1)
            if line.search(text)
        ]
        with_it = grep(scope, pattern, ignore_case=ignore_case)
        with monkeypatch.context() as patch:
            patch.setenv("PATH", "")
            without = grep(scope, pattern, ignore_case=ignore_case)
        assert with_it == without == ("\n".join(expected) or "No matches."), pattern


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
@pytest.mark.parametrize("pattern", ["NEEDLE", r"\b(needle|pin)\b", r"^[a-z]{6}\d{,2}$", "needle(?!s)", "(?i)n..dle"])
def test_ripgrep_spares_reading_the_files_that_cannot_match(scratch, pattern):
    for index in range(search.FEW_FILES):
        scratch.write(f"hay/{index}", "hay")
    scratch.write("a", "needle")
    (scratch.root / "dangling").symlink_to("nothing")
    folder = Folder(scratch.root)
    assert [name for name, _ in search.Search(folder, pattern, True).files(folder.files(".", links=False))] == ["a"]


@pytest.mark.parametrize("pattern", ["failed: {e}", "interface{}", "f{i}", "x{1<e<3}"])
def test_braces_that_hold_no_count_are_text(scratch, scope, pattern):
    scratch.write("a", f"something else\n{pattern}\nfailed: x")
    assert grep(scope, pattern) == f"a:2:{pattern}"


def test_a_pattern_that_is_slow_only_across_lines_still_works(scratch, scope, monkeypatch):
    monkeypatch.setattr(search, "BLOCK_SECONDS", 0.01)
    scratch.write("a", "aa\n" * 5000 + "!\nab")
    assert grep(scope, r"^(a|aa|\s)+[bc]") == "a:5002:ab"


def test_grep_says_when_it_had_nothing_to_search_and_skips_no_file_that_is_named(scratch, scope):
    scratch.write(".envrc", "use " + "a" * 160)
    scratch.write("a.py", "use")
    assert grep(scope, "use", glob="*.pyx").startswith("No files match")
    assert grep(scope, "a{40}" * 4, ".envrc").startswith(".envrc:1:use")


def test_grep_shows_lines_with_their_context(scratch, scope):
    scratch.write("src/a.py", b"1\r\nHit\r\n3\r\n4\r\n5\r\nhit\r\n")
    scratch.write("b.txt", "hit")
    scratch.write("src/binary.py", b"hit\0")
    assert grep(scope, "^hit$", glob="*.{py,c}", ignore_case=True, context=1) == (
        "src/a.py-1-1\nsrc/a.py:2:Hit\nsrc/a.py-3-3\n--\nsrc/a.py-5-5\nsrc/a.py:6:hit"
    )
    assert grep(scope, "hit", glob="!*.py") == grep(scope, "hit", "b.txt") == "b.txt:1:hit"


def test_a_match_deep_in_a_long_line_is_shown(scratch, scope):
    scratch.write("a", "x" * 900_000 + "needle" + "y" * 900_000)
    assert "xneedley" in (found := grep(scope, "needle")) and len(found) < 700


@pytest.mark.parametrize(
    ("pattern", "problem"),
    [("(a|aa)+$", "too long"), ("(a{9999}){9999}", "too large"), ("f(", "Bad regular"), (r"a\nb", "line break")],
)
def test_a_bad_pattern_is_an_error_and_never_a_hang(scratch, scope, monkeypatch, pattern, problem):
    monkeypatch.setattr(search, "LINE_SECONDS", 0.05)
    scratch.write("a", "a" * 200 + "!")
    with pytest.raises(ToolError, match=problem):
        grep(scope, pattern)


@pytest.mark.parametrize(
    ("pattern", "path", "found"),
    [
        ("*.py", ".", "a.py src/b.py src/deep/c.py"),
        ("./*.py", ".", "a.py"),
        ("src/*.py", ".", "src/b.py"),
        ("src/**/*.{py,js}", ".", "src/b.py src/deep/c.py src/deep/d.js"),
        ("./*.py, *.js", ".", "a.py src/deep/d.js"),
        ("*.{js}", ".", "src/deep/d.js"),
        ("{./*.py,app/}", ".", "a.py app/[id]/page.tsx"),
        ("deep/*.js", "src", "src/deep/d.js"),
        ("*/*.py", "src", "src/deep/c.py"),
        ("src/*.py", "src", "src/b.py"),
        ("src/deep/", ".", "src/deep/c.py src/deep/d.js"),
        ("ROOT/src/*.py", ".", "src/b.py"),
        ("*", "build", "build/e.py"),
        ("app/[id]/*", ".", "app/[id]/page.tsx"),
        ("*a" * 50 + "b", ".", ""),
    ],
)
def test_glob(scratch, scope, pattern, path, found):
    for name in ("a.py", "src/b.py", "src/deep/c.py", "src/deep/d.js", "build/e.py", "app/[id]/page.tsx", "a" * 200):
        scratch.write(name)
    scratch.write(".gitignore", "build\n")
    text = glob(scope, pattern.replace("ROOT", str(scratch.root)), path)
    assert text.split() == found.split() if found else text.startswith("No files match")


def test_too_many_results_or_braces_ask_for_fewer(scratch, scope):
    for index in range(200):
        scratch.write(f"{index:0200}", "needle")
    *names, note = glob(scope, "*").splitlines()
    assert note.startswith(f"[{200 - len(names)} more files left out")
    assert grep(scope, "needle").splitlines()[-1].startswith("[Later matches left out")
    with pytest.raises(ToolError, match="too many combinations"):
        glob(scope, "{a,b}" * 30)


@pytest.mark.parametrize(("place", "used"), [("bin/rg", False), ("~/bin/rg", True)])
def test_a_ripgrep_in_the_workspace_is_not_run_and_a_failing_one_loses_nothing(
    scratch, scope, monkeypatch, place, used
):
    (program := scratch.write(place, f"#!/bin/sh\n: > {scratch.home}/ran; exit 2")).chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent))
    for index in range(search.FEW_FILES):
        scratch.write(f"hay/{index}", "hay")
    scratch.write("a", "needle")
    assert grep(scope, "needle") == "a:1:needle" and (scratch.home / "ran").exists() == used


def test_searches_skip_credentials(scratch, scope, monkeypatch):
    monkeypatch.setenv("HOME", str(scratch.root / "me"))
    for name in ("me/.ssh/id", "me/.netrc", "state/a", ".env.local", "a/.env", "a/.git/a", "me/notes", ".env.example"):
        scratch.write(name, "needle")
    for name in ("prod.env", "a/.netrc", ".pypirc", ".git-credentials"):
        scratch.write(name, "needle")
    (scratch.root / "link").symlink_to("me/.netrc")
    scope.project.home = scratch.root / "state"
    assert grep(scope, "needle", ".") == ".env.example:1:needle\nme/notes:1:needle"
    with pytest.raises(ToolError, match="credentials"):
        grep(scope, "needle", "me/.ssh")


def test_the_three_searches(scratch):
    scratch.write("src/alpha.py", "one\n  f(x) = 2\nfx\n")
    files = FileOps(scratch.root)
    assert files.search_dir("f(x)") == (
        '[Found 1 matches for "f(x)" in ./]\n./src/alpha.py (Line 2): f(x) = 2\n[End of matches for "f(x)" in ./]'
    )
    assert "\nLine 2: f(x) = 2\n" in files.search_file("f(x)", "src/alpha.py")
    assert "\nsrc/alpha.py\n" in files.find_file("lph", "src") and "No matches" in files.find_file("src")
    mistakes = files.search_file("x"), files.search_dir("x", "nowhere"), files.search_dir("")
    assert all(text.startswith("ERROR: ") for text in mistakes)


def test_over_a_hundred_files_asks_for_a_narrower_search(scratch):
    files = FileOps(scratch.root)
    for index in range(100):
        scratch.write(f"f{index}", "needle\n" * 50)
    found = files.search_dir("needle")
    assert "[Found 5000 matches" in found and "left out" in found and len(found) < 31_000
    assert "[Found 100 matches" in files.find_file("f")
    scratch.write("f100", "needle")
    assert "More than 100 files" in files.search_dir("needle") and "More than 100 files" in files.find_file("f")


def test_the_fingerprint_follows_content_and_not_noise(scratch):
    scratch.write(".gitignore", "build/\n")
    file, since = scratch.write("a", "one"), time.time()
    seen = [fingerprint(scratch.root, since)]
    for name in ("build/x", "src/__pycache__/x.pyc", ".pytest_cache/x", ".git/index"):
        scratch.write(name)
    file.write_text("one")
    assert fingerprint(scratch.root, since) == seen[0]
    for change in (
        lambda: (file.write_text("two"), os.utime(file, (0, 0))),
        lambda: file.chmod(0o755),
        lambda: file.rename(scratch.root / "b"),
        lambda: file.symlink_to("b"),
        lambda: (scratch.root / "b").unlink(),
    ):
        change()
        seen.append(fingerprint(scratch.root, since))
    assert len(set(seen)) == len(seen)


def test_a_pipe_in_the_place_of_an_ignore_file_is_passed_over(tmp_path):
    os.mkfifo(tmp_path / ".gitignore")
    (tmp_path / "a").touch()
    assert list(walk(tmp_path, tmp_path)) == ["a"]


def test_the_fingerprint_sees_a_change_to_a_file_that_is_older_than_the_run(scratch):
    file, later = scratch.write("a", "one"), time.time() + 3600
    before = fingerprint(scratch.root, later)
    assert fingerprint(scratch.root, later) == before
    file.write_text("three")
    assert fingerprint(scratch.root, later) != before
