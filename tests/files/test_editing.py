import os
import random
import re
import subprocess

import pytest

from stretto import ToolError, events
from stretto_files import editing
from stretto_files.folder import Folder
from stretto_script.testing import call


def edit(path, old, new, **more):
    return call("Edit", file_path=path, old_string=old, new_string=new, **more)


def write(path, content="x\n"):
    return call("Write", file_path=path, content=content)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"\xef\xbb\xbfone\r\ntwo\r\nthree\n", "one\ntwo", "1\n2", b"\xef\xbb\xbf1\r\n2\r\nthree\n"),
        (b"a\r\nb\nc\r\nd", "a\nb\nc", "1\n2\n3\n4", b"1\r\n2\n3\n4\r\nd"),
        (b"a\nb\r\nc", "b", "1\n2", b"a\n1\r\n2\r\nc"),
        (b"a\r\nb", "b", "1\n2", b"a\r\n1\r\n2"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\n", "a\r\nb", "1\r\n2", b"1\n2\n"),
        (b"all:\n\techo old\n", "old", r"\1 $&", b"all:\n\techo \\1 $&\n"),
        (b"\x99 old", "old", "new", b"\x99 new"),
        (b"", "", "first\n", b"first\n"),
    ],
)
def test_edit_changes_only_the_matched_bytes(scratch, before, old, new, after):
    file = scratch.write("a", before)
    file.chmod(0o751)
    [result] = scratch.use(edit("a", old, new))
    assert file.read_bytes() == after and file.stat().st_mode & 0o777 == 0o751 and result.paths == ("a",)


def test_any_edit_agrees_with_replacing_text_and_keeps_the_files_endings(scope):
    chance, file = random.Random(1), scope.workspace / "a"
    for _ in range(500):
        text, new = ("".join(chance.choices("abé\t\n\n", k=chance.randint(least, 30))) for least in (1, 0))
        start, ending = chance.randrange(len(text)), chance.choice(["\n", "\r\n"]) if "\n" in text else "\n"
        old, everywhere = text[start : start + chance.randint(1, 6)], chance.random() < 0.5
        file.write_text(text, encoding="utf-8", newline=ending)
        if old == new or (len(re.findall(f"(?={old})", text)) > 1 and not everywhere):
            with pytest.raises(ToolError):
                editing.edit(scope, "a", old, new, everywhere)
        else:
            editing.edit(scope, "a", old, new, everywhere)
            text = text.replace(old, new)
        assert file.read_bytes() == text.replace("\n", ending).encode()


def test_a_miss_changes_nothing_and_shows_the_nearest_lines(scratch):
    file = scratch.write("a.py", "x = 1\ndef total(items):\n\treturn sum(items)\nx = 1\n")
    before = file.read_bytes()
    missed, twice = scratch.use(edit("a.py", "def total(item):\n    return sum(item)", "y"), edit("a.py", "x = 1", "y"))
    assert missed.is_error and "2|def total(items):\n3|\treturn sum(items)" in missed.text and not missed.paths
    assert twice.is_error and "1|x = 1\n4|x = 1" in twice.text and file.read_bytes() == before


def test_text_that_a_legacy_encoding_cannot_hold_is_refused(scratch):
    file = scratch.write("a", b"caf\xe9 old")
    edited, read, written = scratch.use(
        edit("a", "old", "né"), call("Read", file_path="a"), write("a", "caf\ufffd new")
    )
    assert edited.is_error and written.is_error and not read.is_error and file.read_bytes() == b"caf\xe9 old"
    assert "stands for bytes that are not UTF-8" in scratch.use(edit("a", "caf\ufffd old", "new"))[0].text


@pytest.mark.parametrize(
    ("one", "said"),
    [
        (write("new/"), "names a folder"),
        (write("a\0b"), "null byte"),
        (write("new", "\ud83d"), "half of a surrogate pair"),
        (edit("large", "old", "new"), "over the limit of 10 MB"),
    ],
)
def test_what_cannot_be_stored_is_refused_by_name(scratch, one, said):
    file = scratch.write("large", before := b"old" + b"\n" * 11_000_000)
    [result] = scratch.use(one)
    assert result.is_error and said in result.text
    assert os.listdir(scratch.root) == ["large"] and file.read_bytes() == before


def test_the_diff_is_a_patch_for_the_change(scratch):
    file = scratch.write("a", "".join(f"line {n}\n" for n in range(9000)))
    before = file.read_bytes()
    [result] = scratch.use(edit("a", "line 5000\n", "@@ -1\nmore\n"))
    assert "@@ -4998,7 +4998,8 @@" in result.diff
    subprocess.run(["git", "apply", "--reverse"], input=f"{result.diff}\n".encode(), cwd=scratch.root, check=True)
    assert file.read_bytes() == before


def test_write_replaces_only_what_the_conversation_has_seen(scratch):
    file = scratch.write("a", b"\xef\xbb\xbfold\r\n")
    looks = call("Grep", pattern="old"), call("Glob", pattern="*"), call("Read", file_path="a", offset=9)
    results = scratch.use(*looks, write("a", "1\n"), call("Read", file_path="./a"), write("a", "2\n"))
    assert [result.is_error for result in results[3:]] == [True, False, False]
    assert file.read_bytes() == b"\xef\xbb\xbf2\r\n"
    scratch.use(write("new/b", "1"), write("new/b", "2"))
    assert (scratch.root / "new/b").read_text() == "2"


def test_write_does_not_ask_for_a_read_that_would_be_refused(scratch):
    file = scratch.write("a", "old".encode("utf-16"))
    assert "UTF-16" in scratch.use(write("a", "new"))[0].text and file.read_text("utf-16") == "old"


def test_a_failed_write_leaves_the_file_whole(scope, monkeypatch):
    (scope.workspace / "a").write_text("old")

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "replace", full)
    with pytest.raises(OSError, match="No space left"):
        editing.edit(scope, "a", "old", "new", False)
    assert (scope.workspace / "a").read_text() == "old" and os.listdir(scope.workspace) == ["a"]


def test_an_edit_through_a_link_keeps_the_link(scratch):
    file = scratch.write("real", "old")
    (scratch.root / "link").symlink_to("real")
    scratch.use(edit("link", "old", "new"))
    assert (scratch.root / "link").is_symlink() and file.read_text() == "new"


@pytest.mark.parametrize(
    "path", [".git", ".git/hooks/x", ".GIT/x", "a/.Git/x", "a/../.git/x", ".g\u200cit/x", "GIT~1/x", ".git./x", "in/x"]
)
def test_nothing_is_written_under_git(scope, path):
    (scope.workspace / "in").symlink_to("sub/.git")
    with pytest.raises(ToolError, match="belongs to git"):
        editing.write(scope, path, "x")
    assert os.listdir(scope.workspace) == ["in"]


def test_nothing_outside_the_workspace_is_reached(scratch):
    private = scratch.write("~/private", "PRIVATE")
    (scratch.root / "out").symlink_to(scratch.home)
    (scratch.root / "dangling").symlink_to(scratch.home / "new")
    results = scratch.use(
        *(call("Read", file_path=path) for path in (str(private), "~/private", "out/private", "../home/private")),
        write("dangling"),
        edit("out/private", "PRIVATE", "x"),
        call("Grep", pattern="P", path="out"),
        call("Glob", pattern="../*"),
        call("open_file", path="out/private"),
        call("search_dir", search_term="P", dir_path=".."),
    )
    assert all(result.is_error and "PRIVATE" not in result.text for result in results)
    assert private.read_text() == "PRIVATE" and not (scratch.home / "new").exists()


def test_a_link_made_after_the_check_is_not_followed(scratch):
    scratch.write("~/private", "PRIVATE")
    folder = Folder(scratch.root)
    name = folder.locate("late/private")
    (scratch.root / "late").symlink_to(scratch.home)
    with pytest.raises((ToolError, OSError)):
        folder.open(name)
    with pytest.raises(OSError, match="late/private"):
        folder.replace(name, b"x")


def test_resuming_removes_the_draft_of_a_write_that_was_killed(scratch):
    scratch.use(write("src/a.py"))
    started = next(index for index, event in enumerate(scratch.events) if isinstance(event, events.ToolStarted))
    del scratch.events[started + 1 :]
    scratch.write("src/.stretto-63efd5c7ac07.tmp")
    scratch.model.script("Done.")
    assert scratch.resume().outcome == "completed"
    assert os.listdir(scratch.root / "src") == ["a.py"]


def test_a_miss_among_many_similar_lines_shows_the_nearest(scratch):
    chance = random.Random(3)
    rows = [",".join(str(chance.randrange(10**6)) for _ in range(8)) for _ in range(5000)]
    scratch.write("a.csv", "\n".join(rows))
    (missed,) = scratch.use(edit("a.csv", rows[4321].replace(",", ", ", 3), "y"))
    assert f"4322|{rows[4321]}" in missed.text
