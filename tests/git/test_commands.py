import os
import subprocess
import sys

import pexpect
import pytest

from stretto import Interrupted
from stretto_git import processes
from stretto_journal import find

BLOCKED = "[CODER:BLOCKED]"


def test_diff_prints_a_patch_that_git_can_apply(repo):
    repo.work(r"printf 'a\r\n\xff\0' > binary; printf 'a\r\n\xff\n' > latin; mv a.txt b.txt")
    patch = subprocess.check_output([sys.executable, "-m", "stretto", "diff"], cwd=repo.root)
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, cwd=repo.root, check=True)
    assert [(repo.root / name).read_bytes() for name in ("binary", "latin")] == [b"a\r\n\xff\0", b"a\r\n\xff\n"]
    assert not (repo.root / "a.txt").exists()


def test_apply_merges_only_the_runs_own_change_and_leaves_the_index(repo):
    repo.write("undone.txt")
    repo.work("sed -i.old 's/^line 0/theirs/' a.txt; rm a.txt.old; mkdir new; touch new/b.txt")
    (repo.root / "undone.txt").unlink()
    repo.write("a.txt", (repo.root / "a.txt").read_text().replace("line 19", "ours"))
    index = repo.state()[1]
    assert repo.stretto("apply").returncode == 0
    text = (repo.root / "a.txt").read_text()
    assert text.startswith("theirs\n") and text.endswith("ours\n") and (repo.root / "new/b.txt").exists()
    assert not (repo.root / "undone.txt").exists() and repo.state()[1] == index
    assert "already" in repo.stretto("apply").stdout


def test_apply_replaces_a_file_that_was_saved_again_unchanged(repo):
    repo.work("echo theirs > a.txt")
    os.utime(repo.root / "a.txt", (1, 1))
    assert repo.stretto("apply").returncode == 0 and (repo.root / "a.txt").read_text() == "theirs\n"


def test_apply_changes_nothing_on_a_conflict_or_over_an_ignored_file(repo):
    conflicting = repo.work("echo theirs > a.txt; touch b.txt").run
    in_the_way = repo.work("rm .gitignore; echo theirs > ignored.txt").run
    repo.write("a.txt", "ours\n")
    repo.write("ignored.txt", "precious\n")
    before = repo.state()
    for run, named in ((conflicting, "a.txt"), (in_the_way, "ignored.txt")):
        done = repo.stretto("apply", run)
        assert done.returncode == 1 and named in done.stderr and repo.state() == before


def test_apply_writes_outside_a_sparse_checkout_but_not_over_edits_that_git_was_told_to_overlook(repo):
    repo.write("far/old.txt")
    repo.commit()
    repo.git("sparse-checkout", "set", "near")
    repo.work("mkdir far; echo 1 | tee far/old.txt far/new.txt")
    assert repo.stretto("apply").returncode == 0
    assert [(repo.root / "far" / name).read_text() for name in ("old.txt", "new.txt")] == ["1\n", "1\n"]
    repo.git("update-index", "--assume-unchanged", "a.txt")
    repo.write("a.txt", "precious\n")
    repo.work("echo theirs > a.txt; touch b.txt")
    before, done = repo.state(), repo.stretto("apply")
    assert "Nothing was changed" in done.stderr and "a.txt" in done.stderr and repo.state() == before


def test_apply_needs_force_for_an_unfinished_run_and_takes_what_a_killed_one_left(repo):
    run = repo.work("touch b.txt", BLOCKED).run
    done = repo.stretto("apply")
    assert done.returncode == 2 and "--force" in done.stderr and not (repo.root / "b.txt").exists()
    journal = repo.home / f".stretto/journals/{run}.jsonl"
    journal.write_bytes(journal.read_bytes()[:-10])
    (repo.folder / "c.txt").touch()
    assert repo.stretto("apply", "--force").returncode == 0
    assert (repo.root / "b.txt").exists() and (repo.root / "c.txt").exists()


def test_a_recorded_diff_that_was_cut_says_so(repo):
    repo.work("for n in $(seq 30); do seq 20000 > $n.txt; done", in_place=True)
    assert repo.stretto("diff").stdout.endswith("more characters are left out.]\n")


def test_a_run_in_place_has_a_diff_and_nothing_to_apply(repo):
    repo.work("echo new > b.txt", in_place=True)
    assert "+new" in repo.stretto("diff").stdout and "in place" in repo.stretto("apply").stderr


@pytest.mark.parametrize("command", ["diff", "apply"])
def test_a_run_that_changed_nothing_says_so(repo, command):
    repo.work("true")
    done = repo.stretto(command)
    assert done.returncode == 0 and "changed nothing" in done.stdout + done.stderr


def test_a_run_is_not_applied_while_it_is_going(repo):
    repo.work("touch b.txt", BLOCKED)
    with find(repo.project()).own():
        assert "still running" in repo.stretto("apply", "--force").stderr and not (repo.root / "b.txt").exists()


def test_at_a_terminal_a_diff_is_coloured_and_a_files_text_stays_text(repo):
    repo.work(r"printf 'new \033]0;title\007\n' > a.txt")
    shown = pexpect.spawn(sys.executable, ["-m", "stretto", "diff"], timeout=120, encoding="utf-8").read()
    assert "\x1b[31m-line 0" in shown and "\x1b[32m+new" in shown and "\x1b]0" not in shown


def test_a_deleted_branch_is_named(repo):
    branch = repo.work("touch b.txt").details["branch"]
    repo.git("branch", "-qD", branch)
    assert branch in repo.stretto("apply").stderr
    assert repo.stretto("clean").returncode == 0 and not repo.folder.exists()


def test_clean_keeps_branches_resumable_runs_and_files_that_no_commit_holds(repo):
    repo.write("node_modules/a/index.js")
    runs = [
        (repo.work(command, end), repo.folder)
        for command, end in [
            ("mkdir -p .mypy_cache/x empty a/__pycache__; touch b.txt .mypy_cache/x/y a/__pycache__/y", "Done."),
            ("mkdir ignored-result; touch ignored-result/x; chmod a-w ignored-result", "Done."),
            ("touch b.txt", BLOCKED),
        ]
    ]
    done = repo.stretto("clean")
    assert [folder.exists() for _, folder in runs] == [False, True, True] and "ignored-result" in done.stdout
    assert repo.stretto("clean", "--force").returncode == 0
    assert [folder.exists() for _, folder in runs] == [False, False, True]
    assert len(repo.git("worktree", "list").splitlines()) == 2 and len(repo.git("branch").splitlines()) == 4
    assert repo.stretto("apply", runs[0][0].run).returncode == 0 and (repo.root / "b.txt").exists()


def test_clean_keeps_commits_that_no_branch_holds(repo):
    repo.work("touch b.txt")
    repo.git("-C", repo.folder, "switch", "-q", "--detach")
    repo.git("-C", repo.folder, "commit", "-q", "--allow-empty", "-m", "Mine")
    assert "the commits at HEAD" in repo.stretto("clean").stdout and repo.folder.exists()


def test_a_program_is_ended_when_the_run_is_interrupted(tmp_path):
    def check():
        if (tmp_path / "pid").exists():
            raise Interrupted

    with pytest.raises(Interrupted):
        processes.run(["sh", "-c", "echo $$ > new; mv new pid; exec sleep 600"], tmp_path, check=check)
    with pytest.raises(ProcessLookupError):
        os.getpgid(int((tmp_path / "pid").read_text()))


def test_a_program_that_ctrl_c_caught_at_its_start_is_started_again(tmp_path):
    once = "import os, signal; signal.signal(2, signal.SIG_DFL)\n"
    once += "os.path.exists('x') or (os.mkdir('x'), signal.raise_signal(2))"
    assert processes.run([sys.executable, "-c", once], tmp_path).returncode == 0
