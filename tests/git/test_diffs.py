import re

import pytest

from stretto import hookimpl
from stretto_script.testing import call


class Mask:
    @hookimpl
    def stretto_filter(self):
        return lambda text: text.replace("hunter2", "[masked]")


def shown(repo, variable, command="true", **options):
    """What a reviewer is shown, after the command has run."""
    repo.model.script("Seen.")
    steps = f"""[{{name: a, run: "{command}"}}, {{name: b, agent: architect, instruction: '{{{variable}}}'}}]"""
    finished = repo.run(flow=f"steps: {steps}", **options)
    assert finished.outcome == "completed", finished.reason
    return repo.model.requests[-1].messages[0].text


@pytest.mark.parametrize("where", ["worktree", "in place", "outside git"])
def test_the_diff_is_everything_since_the_run_began_and_masked(folder, where):
    folder.write("a.txt", "committed\n")
    if where != "outside git":
        folder.commit()
    folder.write("b.txt", "uncommitted\n")
    folder.plugins.append(Mask())
    before = sorted(folder.root.glob(".git/**/*"))
    command = "echo edited > a.txt; echo hunter$((1+1)) > new.txt; mkdir -p .stretto/reports; touch .stretto/reports/x"
    text = shown(folder, "git_diff", command, in_place=where == "in place")
    assert "-committed\n+edited" in text and "+[masked]" in text and "uncommitted" not in text
    assert folder.finished.details["changed_files"] == ["a.txt", "new.txt"]
    (recorded,) = [event.value for event in folder.events if getattr(event, "key", "") == "diff"]
    assert "+[masked]" in recorded and recorded.strip() in text
    if where != "worktree":
        assert folder.finished.details["branch"] is None and sorted(folder.root.glob(".git/**/*")) == before
        assert not list(folder.home.glob(".stretto/snapshots/*"))


@pytest.mark.parametrize("in_git", [True, False])
def test_a_resumed_run_in_place_remembers_its_start(folder, in_git):
    if in_git:
        folder.commit()
    folder.work("touch b.txt", "[CODER:BLOCKED]", in_place=True)
    folder.model.script(call("Write", file_path="c.txt", content=""), "Done.")
    assert folder.resume("Go").details["changed_files"] == ["b.txt", "c.txt"]


def test_an_oversized_diff_lists_every_file_and_says_where_the_rest_is(repo):
    text = shown(repo, "git_diff", "for n in $(seq 50); do seq 1000 > file$n; done")
    assert all(f"\nfile{n}\n" in text for n in range(1, 51)) and len(text) < 40_000
    place, line = re.search(r"read `(.+)` from line (\d+)", text).groups()
    lines = (repo.folder / place).read_text().splitlines()
    assert "+++ b/file9" in lines[int(line) :] and "\n".join(lines[: int(line) - 1]) in text
    assert len(repo.finished.details["changed_files"]) == 50


def test_an_oversized_diff_is_not_written_through_a_link(repo):
    (elsewhere := repo.home / "elsewhere").mkdir()
    assert "+9999" not in shown(repo, "git_diff", f"ln -s {elsewhere} .stretto; seq 10000 > file")
    assert not list(elsewhere.iterdir())


def test_a_large_folder_outside_git_is_not_copied(folder):
    with folder.write("huge").open("wb") as file:
        file.truncate(200_000_000)
    assert "no diff" in shown(folder, "git_diff") and "too large" in folder.notices


@pytest.mark.parametrize("in_place", [False, True])
def test_the_current_change_is_the_branch_with_uncommitted_work(repo, in_place):
    assert "No file has changed" in shown(repo, "git_change", in_place=in_place)
    repo.git("switch", "-qc", "feature")
    repo.write("b.txt", "on the branch\n")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("c.txt", "on main\n")
    repo.commit()
    repo.git("switch", "-q", "feature")
    text = shown(repo, "git_change", in_place=in_place)
    assert "+on the branch" in text and "on main" not in text
    repo.write("d.txt", "uncommitted\n")
    text = shown(repo, "git_change", in_place=in_place)
    assert "+uncommitted" in text and "+on the branch" in text


def test_the_current_change_without_a_commit_is_everything(folder):
    assert "not a git repository" in shown(folder, "git_change")
    folder.git("init", "-q")
    folder.write("a.txt", "first\n")
    assert "+first" in shown(folder, "git_change")


def test_the_current_change_on_a_branch_that_shares_no_history_is_what_is_uncommitted(repo):
    repo.git("checkout", "-q", "--orphan", "pages")
    repo.git("commit", "-qm", "Apart")
    repo.write("b.txt", "uncommitted\n")
    text = shown(repo, "git_change")
    assert "+uncommitted" in text and "a.txt" not in text
