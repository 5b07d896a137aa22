import base64
import os
import random
import re
import tracemalloc

import pytest

from stretto import ProviderError, ToolResult
from stretto_files import FileOps, lines, reading
from stretto_script.testing import call


def numbers(text):
    return [int(number) for number in re.findall(r"^(\d+)\|", text, re.MULTILINE)]


def lined(scratch, name, count, width=0):
    scratch.write(name, "".join(f"line {n}{'.' * width}\n" for n in range(1, count + 1)))


def test_read_shows_tabs_and_hides_the_bom_and_crlf(scratch):
    scratch.write("a", b"\xef\xbb\xbfall:\r\n\techo\x0c\r\n\r\nend")
    [result] = scratch.use(call("Read", file_path="a"))
    assert result.text == "1|all:\n2|\techo\x0c\n3|\n4|end" and result.paths == ("a",)


def test_a_long_read_is_cut_once_and_says_how_to_go_on(scratch):
    lined(scratch, "a", 1000, width=50)
    first, part = scratch.use(call("Read", file_path="a"), call("Read", file_path="a", offset=999, limit=5))
    last = numbers(first.text)[-1]
    assert numbers(first.text) == list(range(1, last + 1)) and len(first.text) < 30_100
    assert first.text.endswith(f"[Lines 1-{last} of 1000. For more, use offset={last + 1}.]")
    assert numbers(part.text) == [999, 1000]


def test_lines_are_the_same_wherever_the_blocks_fall(tmp_path, monkeypatch):
    chance = random.Random(2)
    for _ in range(300):
        monkeypatch.setattr(lines, "BLOCK", chance.randint(4, 20))
        text = "".join(chance.choices(["a", "é", "\n", "\r\n"], k=chance.randrange(40)))
        (tmp_path / "a").write_bytes(text.encode())
        expected, wanted = text.splitlines(), sorted(chance.sample(range(1, 40), 15))
        with (tmp_path / "a").open("rb") as stream:
            assert lines.count(stream) == len(expected)
            assert list(lines.pick(stream, wanted)) == [(n, expected[n - 1]) for n in wanted if n <= len(expected)]


@pytest.mark.parametrize("ending", [b"\n", b""])
def test_a_huge_file_is_not_read_into_memory(scope, ending):
    (scope.workspace / "a").write_bytes((b"x" * 99 + ending) * 600_000)
    tracemalloc.start()
    shown = reading.read(scope, "a").text, FileOps(scope.workspace).open_file("a")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000_000 and all("x" * 99 in text and len(text) < 31_000 for text in shown)


def test_a_secret_is_masked_before_its_line_is_cut(scope):
    (scope.workspace / "a").write_text("swordfish" * 10_000)
    scope.filter = lambda text: text.replace("swordfish", "*" * 9)
    assert re.match(r"1\|\*+ \[part of a long line", reading.read(scope, "a").text)


def test_what_is_not_text_is_named(scratch):
    picture = b"\x89PNG\r\n\x1a\n" + bytes(50)
    for name, content in {"picture": picture, "fake.png": "text", "program": b"\x7fELF\0"}.items():
        scratch.write(name, content)
    os.mkfifo(scratch.root / "pipe")
    names = "picture", "fake.png", "program", "pipe", ".", "missing", "program/x"
    results = scratch.use(*(call("Read", file_path=name) for name in names))
    assert base64.b64decode(results[0].images[0].base64) == picture and not results[1].images
    expected = "image/png", "1|text", "binary", "not a regular file", "a folder", "does not exist", "does not exist"
    assert all(text in result.text for text, result in zip(expected, results, strict=True))


def test_an_image_that_a_provider_would_refuse_is_not_sent(scratch):
    scratch.write("a.png", b"\x89PNG\r\n\x1a\n" + bytes(6_000_000))
    [result] = scratch.use(call("Read", file_path="a.png"))
    assert result.is_error and "smaller copy" in result.text and not result.images


def test_a_pipe_blocks_no_tool(scratch):
    os.mkfifo(scratch.root / "p")
    *refused, searched = scratch.use(
        call("open_file", path="p"),
        call("Grep", pattern="x", path="p"),
        call("Edit", file_path="p", old_string="a", new_string="b"),
        call("Write", file_path="p", content=""),
        call("Grep", pattern="x"),
    )
    assert all("not a regular file" in result.text for result in refused) and "No files" in searched.text


@pytest.mark.parametrize("width", [0, 1000])
@pytest.mark.parametrize("total", [1, 99, 100, 101, 199, 200, 201])
def test_scrolling_skips_no_line_and_goto_reaches_each(scratch, total, width):
    lined(scratch, "a", total, width)
    files = FileOps(scratch.root)
    seen = numbers(shown := files.open_file("a"))
    while "(this is the end of the file)" not in shown:
        seen += numbers(shown := files.scroll_down())
    assert seen == list(range(1, total + 1)) and files.scroll_down() == shown
    seen = numbers(shown)
    while "(this is the beginning of the file)" not in shown:
        seen = numbers(shown := files.scroll_up()) + seen
    assert seen == list(range(1, total + 1)) and numbers(files.scroll_up())[0] == 1
    for line in range(1, total + 1):
        shown = files.goto_line(line)
        assert line in numbers(shown) and len(shown) < 31_000
    assert files.goto_line(total + 1).startswith("ERROR: ") and files.goto_line(0).startswith("ERROR: ")


def test_the_layout(scratch):
    lined(scratch, "a", 250)
    scratch.write("empty")
    files = FileOps()
    assert files.open_file("a", 101, 3) == (
        f"[File: {scratch.root}/a (250 lines total)]\n(99 more lines above)\n"
        "100|line 100\n101|line 101\n102|line 102\n(148 more lines below)"
    )
    assert numbers(files.open_file("a", None, None)) == numbers(files.open_file("a", 1, 999)) == list(range(1, 101))
    assert files.open_file("missing").startswith("ERROR: ") and numbers(files.scroll_down())[0] == 101
    assert files.open_file("empty").endswith("(this is the beginning of the file)\n(this is the end of the file)")
    assert files.scroll_down() == files.scroll_up() == files.open_file("empty")


def test_the_tools_give_what_the_class_gives(scratch):
    lined(scratch, "src/a.py", 300)
    calls = [
        call("scroll_up"),
        call("open_file", path="src/a.py", line_number=None, context_lines=None),
        call("goto_line", line_number=150),
        call("scroll_down"),
        call("search_file", search_term="line 30"),
        call("search_dir", search_term="line 30", dir_path="src"),
        call("find_file", file_name="a."),
    ]
    *results, bad = scratch.use(*calls, call("goto_line", line_number="x"), tools=["FileOps"])
    files = FileOps(scratch.root)
    assert [result.text for result in results] == [getattr(files, one.name)(**one.arguments) for one in calls]
    assert bad.is_error and bad.text.startswith("ERROR: ") and results[1].paths == ("src/a.py",)


def test_the_open_file_survives_a_resume_and_belongs_to_one_conversation(scratch):
    lined(scratch, "a", 300)
    scratch.model.script(call("open_file", path="a"), ProviderError("Down."))
    assert scratch.run(flow="steps: [{name: one, agent: explorer}, {name: two, agent: explorer}]").outcome == "failed"
    scratch.model.script(call("scroll_down"), "Done.", call("scroll_down"), "Done.")
    assert scratch.resume().outcome == "completed"
    *_, same, other = (one.messages[-1] for one in scratch.model.requests if isinstance(one.messages[-1], ToolResult))
    assert numbers(same.text)[0] == 101 and "No file is open" in other.text
