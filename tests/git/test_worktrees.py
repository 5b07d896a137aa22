import random
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest

import stretto
from stretto import Plugins, Run, ToolResult, UsageError, events
from stretto_git import Conflict, capture, merger, repository
from stretto_git.commits import NO_BRANCH
from stretto_git.secrets import may_encrypt
from stretto_script.testing import call

DONE, BLOCKED = "[CODER:DONE]", "Which one?\n[CODER:BLOCKED]"
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n"


def write(path):
    return call("Write", file_path=path, content="text\n")


def test_a_run_starts_from_the_files_as_they_are_and_leaves_them_alone(repo):
    repo.write("a.txt", "stashed\n")
    repo.git("stash", "-q")
    repo.write("a.txt", "staged\n")
    repo.git("add", "a.txt")
    repo.write("a.txt", "unstaged\n")
    repo.write("new file\n日本.txt", "untracked\n")
    repo.write("ignored.txt")
    before = repo.state()
    finished = repo.work("cat a.txt new*; echo made > b.txt")
    assert repo.output == "unstaged\nuntracked" and repo.state() == before
    assert repo.files() == [".gitignore", "a.txt", "b.txt", "new file\n日本.txt"]
    assert finished.details["changed_files"] == ["b.txt"] and "your uncommitted work" in repo.notices
    assert finished.details["branch"].startswith("stretto/do-the-work-") and repo.home in repo.folder.parents


def test_each_step_that_changed_something_is_a_commit(repo):
    flow = """
        steps:
          - {name: one, run: echo 1 > one}
          - {name: idle, run: "true"}
          - {name: group, parallel: [{name: two, agent: coder}]}
    """
    repo.model.script(write("two"), DONE)
    branch = repo.run("Count", flow=flow).details["branch"]
    assert repo.git("log", "--format=%s", f"main..{branch}").splitlines() == ["two: Count", "one: Count"]
    assert "uncommitted" not in repo.notices
    repo.git("switch", "-q", branch)


@pytest.mark.parametrize("end", [BLOCKED, stretto.ProviderError("no"), stretto.Interrupted("stop")])
def test_every_outcome_commits_the_work_so_far(repo, end):
    assert repo.work("touch b.txt", end).outcome != "completed"
    assert "b.txt" in repo.files()


def test_a_run_that_changes_nothing_says_so(repo):
    assert repo.work("true").details["changed_files"] == [] and "Nothing changed" in repo.notices


def test_edits_are_seen_where_git_is_told_not_to_look_for_them(repo):
    repo.git("config", "core.ignoreStat", "true")
    assert repo.work("echo more >> a.txt").details["changed_files"] == ["a.txt"]


def test_every_kind_of_change_reaches_the_branch(repo):
    for path in ("folder/x", "linked/x", "plain", "gone"):
        repo.write(path, "x\n")
    repo.commit()
    repo.work(
        "rm -r gone folder plain; touch folder; mkdir plain; touch plain/x; mv linked real; ln -s real linked;"
        "echo y > real/x; chmod +x a.txt; git init -q inner; touch inner/x ./-n ':(top)x' $'\\xff'; mkfifo pipe;"
        "mkdir -p __pycache__ .stretto/reports/r; touch __pycache__/x.pyc .stretto/reports/r/plan.md;"
        "mkdir -p tools/bin; touch tools/pyvenv.cfg tools/bin/python"
    )
    listed = repo.git("ls-tree", "-r", "--format=%(objectmode) %(path)", repo.finished.details["branch"]).splitlines()
    assert listed == [
        *("100644 -n", "100644 .gitignore", "100644 :(top)x", "100755 a.txt", "100644 folder", "100644 inner/x"),
        *("120000 linked", "100644 plain/x", "100644 real/x", '100644 "\\377"'),
    ]
    assert repo.stretto("apply").returncode == 0 and (repo.root / "linked").is_symlink()


def test_secrets_stay_off_the_branch_and_are_named(repo):
    for path, text in {".env": "A=1", "sub/.env.local": "A=1", "deploy": KEY, "tls.pem": f"cert\n{KEY}"}.items():
        repo.write(path, text)
    for path, text in {".env.example": "A=", "ca.pem": "cert", "test_keys.py": f"KEY = '''{KEY}'''"}.items():
        repo.write(path, text)
    repo.work("echo B=2 > .env.production")
    assert repo.files() == [".env.example", ".gitignore", "a.txt", "ca.pem", "test_keys.py"]
    assert all(name in repo.notices for name in (".env,", "sub/.env.local", "deploy", "tls.pem", ".env.production"))


def test_a_file_named_for_its_environment_is_a_secret_unless_it_is_a_sample(repo):
    for path in ("prod.env", "example.env", "app.sample.env", "prod.env.template"):
        repo.write(path, "A=1")
    repo.work("echo B=2 > Staging.ENV")
    assert repo.files() == [".gitignore", "a.txt", "app.sample.env", "example.env", "prod.env.template"]
    assert "prod.env" in repo.notices and "Staging.ENV" in repo.notices


@pytest.mark.parametrize("then", ["true", "rm .gitattributes"])
def test_a_file_that_needs_a_filter_never_reaches_the_branch_in_clear(repo, then):
    for way in ("clean", "smudge"):
        repo.git("config", f"filter.crypt.{way}", "tr a-z b-za" if way == "clean" else "tr b-za a-z")
    repo.write(".gitattributes", "vault/* filter=crypt\n*.locked filter=git-crypt\n*.ipynb filter=not-installed\n")
    for name in ("edited", "gone"):
        repo.write(f"vault/{name}", "password\n")
    repo.commit()
    for path in ("vault/mine", "mine.locked"):
        repo.write(path, "password\n")
    finished = repo.work(
        f"echo password | tee vault/edited vault/new a.locked; rm vault/gone; touch a.ipynb; {then}", BLOCKED
    )
    assert all(name in repo.notices for name in ("vault/edited", "vault/new", "a.locked", "mine.locked"))
    assert "password" not in repo.git("log", "-p", finished.details["branch"])
    assert repo.files()[-4:] == ["a.ipynb", "a.txt", "vault/edited", "vault/mine"]
    repo.model.script(DONE)
    assert repo.resume("Go").outcome == "completed" and "vault/edited" in repo.stretto("clean").stdout
    assert (repo.folder / "vault/new").read_text() == "password\n"


@pytest.mark.parametrize(
    ("name", "commands", "encrypts"),
    [
        ("nbstripout", {"clean": '"/home/a/crypto/.venv/bin/python" -m nbstripout', "smudge": "cat"}, False),
        ("strip-images", {"clean": "nb-clean clean"}, False),
        ("enc", {"clean": "/usr/bin/sops -e /dev/stdin", "smudge": "cat"}, True),
        ("age", {}, True),
        ("mine", {"clean": "./lock", "smudge": "./unlock"}, True),
        ("mine", {"process": "./lock"}, True),
    ],
)
def test_a_filter_may_encrypt_if_it_is_undone_on_checkout_or_names_a_cipher(name, commands, encrypts):
    assert may_encrypt(name, commands) == encrypts


def test_work_under_a_filter_that_only_strips_is_applied_and_keeps_what_was_stripped(repo):
    for key, value in {"clean": "sed /output/d", "smudge": "cat", "required": "true"}.items():
        repo.git("config", f"filter.nbstripout.{key}", value)
    repo.write(".gitattributes", "*.ipynb filter=nbstripout\n")
    repo.write("a.ipynb", "old\nmore\noutput\n")
    repo.commit()
    finished = repo.work("printf 'new\\nmore\\n' | tee a.ipynb b.ipynb")
    assert finished.details["changed_files"] == ["a.ipynb", "b.ipynb"] and "+new" in repo.stretto("diff").stdout
    assert repo.stretto("apply").returncode == 0
    assert [(repo.root / f"{name}.ipynb").read_text() for name in "ab"] == ["new\nmore\noutput\n", "new\nmore\n"]


def test_an_ignored_file_that_an_agent_wrote_is_named(repo):
    repo.model.script(write("ignored/code.py"), write("b.txt"), write(".stretto/reports/plan.md"), DONE)
    repo.run(agent="coder")
    assert "git ignores them: ignored/code.py. " in repo.notices


def test_copied_files_are_never_committed(repo):
    repo.write("ignored [1].ini", "local\n")
    repo.write("ignored-data/set.csv", "rows\n")
    repo.work("cat ignored*.ini ignored-data/*; echo '!ignored*' > .gitignore", copy_files=["*.ini", "ignored-data/"])
    assert repo.output == "local\nrows" and repo.files() == [".gitignore", "a.txt"]


def test_a_repository_with_no_commit_and_no_identity_works(folder):
    folder.git("init", "-q")
    folder.git("config", "user.useConfigOnly", "true")
    folder.git("config", "commit.gpgSign", "true")
    folder.write("a.txt", "mine\n")
    assert folder.work("touch b.txt").details["changed_files"] == ["b.txt"]
    assert folder.files() == ["a.txt", "b.txt"]
    assert folder.stretto("apply").returncode == 0 and (folder.root / "b.txt").exists()
    assert not (folder.root / ".git/index").exists()


def test_a_checkout_that_is_itself_a_worktree_in_the_middle_of_a_merge_works(repo):
    repo.git("worktree", "add", "-q", "-b", "side", side := repo.root.with_name("side"))
    repo.write("a.txt", "main\n")
    repo.commit()
    repo.root = side
    repo.write("a.txt", "side\n")
    repo.git("commit", "-qam", "Side")
    with pytest.raises(subprocess.CalledProcessError):
        repo.git("merge", "-q", "main")
    assert repo.work("cat a.txt").outcome == "completed" and "<<<<<<<" in repo.output


def test_a_home_inside_the_project_stays_off_the_branch(repo, monkeypatch):
    monkeypatch.setenv("STRETTO_HOME", str(repo.root / "state"))
    repo.work("true")
    repo.work("true")
    assert repo.files() == [".gitignore", "a.txt"]


def test_a_branch_named_stretto_and_gits_own_variables_do_no_harm(repo, monkeypatch):
    repo.git("branch", "stretto")
    before = repo.state()
    with monkeypatch.context() as patch:
        patch.setenv("GIT_INDEX_FILE", str(repo.root / ".git/index"))
        repo.work("touch b.txt")
    assert "b.txt" in repo.files() and repo.state() == before


def test_a_broken_repository_is_refused_with_the_way_round(folder):
    (folder.root / ".git").mkdir()
    with pytest.raises(UsageError, match="--in-place"):
        folder.run(agent="coder")
    assert folder.work("touch b.txt", in_place=True).outcome == "completed"


@pytest.mark.parametrize("in_place", [False, True])
def test_git_runs_nothing_that_the_agent_can_write(repo, in_place):
    ran = repo.home / "ran"
    repo.git("config", "core.hooksPath", "hooks")
    for key in ("core.fsmonitor", "filter.a=b.clean", "filter.a=b.smudge", "diff.d.textconv", "diff.external"):
        repo.git("config", key, "./tool")
    repo.git("config", "filter.a=b.required", "true")
    finished = repo.work(
        f"printf '#!/bin/sh\\ntouch {ran}; cat' > tool; chmod +x tool; mkdir hooks;"
        "for name in pre-commit post-commit post-index-change reference-transaction; do cp tool hooks/$name; done;"
        "printf '* diff=d\\nb.txt filter=a=b' > .gitattributes; echo more | tee -a a.txt b.txt",
        in_place=in_place,
    )
    assert {"a.txt", "b.txt"} & {*finished.details["changed_files"]} == ({"a.txt", "b.txt"} if in_place else {"a.txt"})
    assert repo.stretto("diff").returncode == 0
    assert in_place or repo.stretto("apply").returncode == 0
    assert not ran.exists()


def test_a_run_says_that_it_skipped_the_pre_commit_hook(repo):
    repo.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n").chmod(0o755)
    assert repo.work("touch b.txt").outcome == "completed" and "skipped your pre-commit hook" in repo.notices


def test_resuming_clears_stale_locks_and_does_not_follow_the_worktrees_git_file(repo):
    finished = repo.work("touch b.txt", BLOCKED)
    for lock in (f"worktrees/{finished.run}/index.lock", f"refs/heads/{finished.details['branch']}.lock"):
        repo.write(f".git/{lock}")
    (repo.folder / ".git").write_text("gitdir: nowhere\n")
    repo.model.script(write("c.txt"), DONE)
    assert repo.resume("That one").details["changed_files"] == ["b.txt", "c.txt"]


class Died(BaseException):
    pass


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("stride", [4, pytest.param(1, marks=pytest.mark.thorough)])
def test_a_run_that_dies_at_any_git_call_resumes_to_the_same_branch(repo, monkeypatch, after, stride):
    repo.write("dirty.txt")
    real, left, recorded = repository.run, [0], []

    def dying(*arguments):
        left[0] -= 1
        if left[0] > 0:
            return real(*arguments)
        if left[0] == 0:
            recorded[:] = repo.events
            if after:
                real(*arguments)
        raise Died

    repo.model.respond = lambda request: DONE if isinstance(request.messages[-1], ToolResult) else write("b.txt")
    monkeypatch.setenv("STRETTO_DISABLE", "journal")
    for calls in range(3, 100, stride):
        left[0] = calls
        with monkeypatch.context() as patch:
            patch.setattr(repository, "run", dying)
            try:
                repo.run(agent="coder")
                break
            except Died:
                repo.events = recorded.copy()
        if not isinstance(repo.finished, events.RunFinished):
            finished = repo.resume()
            assert (finished.outcome, finished.details["changed_files"]) == ("completed", ["b.txt"]), calls
            assert repo.git("rev-list", "--count", f"main..{finished.details['branch']}") == "2\n"
    assert 10 < calls < 90


def test_a_run_goes_on_from_its_pushed_branch_on_another_machine(repo, monkeypatch):
    branch = repo.work("echo kept > b.txt", BLOCKED, setup=["touch ignored-ready"]).details["branch"]
    repo.git("clone", "-q", ".", other := repo.root.with_name("other"))
    monkeypatch.setenv("STRETTO_HOME", str(repo.home / "elsewhere"))
    monkeypatch.setenv("STRETTO_DISABLE", "journal")
    repo.model.script(call("Bash", command="cat ignored-ready b.txt > c.txt"), DONE)
    finished = Run.resume(repo.events, "That one", plugins=Plugins(repo.model), folder=other).execute()
    assert (finished.outcome, finished.details["changed_files"]) == ("completed", ["b.txt", "c.txt"])
    assert repo.git("-C", other, "show", f"{branch}:c.txt") == "kept\n" and "No such" not in repo.output


def test_a_removed_worktree_is_made_again_and_a_lost_branch_is_an_error(repo):
    branch = repo.work("touch b.txt", BLOCKED).details["branch"]
    shutil.rmtree(repo.folder)
    assert repo.resume().outcome == "paused" and (repo.folder / "b.txt").exists()
    repo.git("worktree", "remove", repo.folder)
    repo.git("branch", "-qD", branch)
    assert "both gone" in repo.resume().reason


def test_commits_that_the_user_adds_during_a_pause_are_kept(repo):
    branch = repo.work("touch b.txt", BLOCKED).details["branch"]
    (repo.folder / "mine.txt").touch()
    repo.git("-C", repo.folder, "add", "-A")
    repo.git("-C", repo.folder, "commit", "-qm", "Mine")
    repo.model.script(write("c.txt"), DONE)
    assert repo.resume("Go").details["changed_files"] == ["b.txt", "c.txt", "mine.txt"]
    assert "Mine" in repo.git("log", branch)


def test_setup_runs_once_and_its_failure_stops_the_run(repo):
    repo.work("true", BLOCKED, setup=["echo once >> ignored-log"])
    repo.resume()
    assert (repo.folder / "ignored-log").read_text() == "once\n"
    repo.model.requests.clear()
    finished = repo.run(agent="coder", setup=["echo no-$((6*7)); exit 3"])
    assert finished.outcome == "failed" and "no-42" in finished.reason and not repo.model.requests


def test_many_runs_share_a_repository_and_a_process(repo):
    def run(task):
        return stretto.run(task, agent="coder", folder=repo.root, plugins=[repo.model]).details["changed_files"]

    repo.model.respond = lambda request: DONE if request.messages[1:] else write(request.messages[0].text.split()[2])
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, [f"t{n}" for n in range(16)])) == [[f"t{n}"] for n in range(16)]


def test_a_run_can_start_from_merged_commits_on_a_named_branch(repo):
    repo.write("mine.txt")
    repo.write(".env", "A=1")
    start = capture(repo.root)
    repo.write("later.txt")
    for name in "bc":
        repo.work(f"touch {name}.txt", start_from=start, branch=f"queue/{name}")
    repo.work("true", start_from=reduce(merger(repo.root), [start, "queue/b", "queue/c"]))
    assert repo.files() == [".gitignore", "a.txt", "b.txt", "c.txt", "mine.txt"]
    assert merger(repo.root)(start, "queue/b") == repo.git("rev-parse", "queue/b").strip()


def test_a_conflict_lists_its_paths(repo):
    for name in "bc":
        repo.work(f"echo {name} > a.txt; echo {name} > 'x y'; touch {name}", branch=name)
    with pytest.raises(Conflict) as conflict:
        merger(repo.root)("b", "c")
    assert conflict.value.paths == ("a.txt", "x y")


def test_a_branchs_name_is_judged_as_git_judges_it(repo):
    chance, parts = random.Random(1), [*"aaaaé//..--@{}~^:?*[]\\ \n\x7f", ".lock", "HEAD", "b", "c", "d", "e"]
    for name in {"".join(chance.choices(parts, k=chance.randint(0, 4))) for _ in range(300)} - {"@"}:
        judged = subprocess.run(["git", "check-ref-format", "--branch", name], cwd=repo.root, capture_output=True)
        assert bool(NO_BRANCH.search(name)) == bool(judged.returncode), name


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"branch": "main"}, "exists already"),
        ({"branch": "-a b"}, "not a valid name"),
        ({"start_from": "nowhere"}, "not a commit"),
        ({"start_from": ""}, "not a commit"),
        ({"branch": "b", "in_place": True}, "--in-place"),
    ],
)
def test_bad_options_are_refused_before_the_run(repo, options, message):
    with pytest.raises(UsageError, match=message):
        repo.run(agent="coder", **options)


def test_a_worktree_that_git_has_forgotten_is_moved_aside_with_its_files(repo):
    repo.work("touch b.txt", "[CODER:BLOCKED]")
    (repo.folder / "mine.txt").touch()
    shutil.rmtree(repo.root / ".git/worktrees")
    repo.model.script("Done.")
    assert repo.resume("Go on").details["changed_files"] == ["b.txt"]
    (kept,) = repo.folder.parent.glob("*/mine.txt")
    assert f"moved to {kept.parent}" in repo.notices


def test_a_run_whose_worktree_vanishes_does_not_complete(repo):
    repo.model.respond = lambda request: shutil.rmtree(repo.folder) or "Done."
    finished = repo.run(agent="coder")
    assert finished.outcome == "failed" and "is gone. Resume the run" in finished.reason
    assert repo.resume().outcome == "completed"


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ({}, {"in_place": True}),
        ({}, {"start_from": "HEAD"}),
        ({"start_from": "HEAD"}, {"start_from": "main"}),
        ({}, {"branch": "other"}),
        ({"in_place": True}, {"branch": "other"}),
    ],
)
def test_resuming_cannot_move_a_run(repo, first, later):
    assert repo.work("touch b.txt", end="Which?\n[CODER:BLOCKED]", **first).outcome == "paused"
    with pytest.raises(UsageError, match="--branch"):
        repo.resume("This one", **later)
    repo.model.script("[CODER:DONE]")
    assert repo.resume("This one", **first).outcome == "completed"


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("touch b.txt; rm a.txt", False),
        ("mkdir __pycache__ .mypy_cache; touch __pycache__/a.pyc .mypy_cache/b ignored.so", False),
        ("touch ignored.txt", True),
        ("echo more >> ignored-copy/one", True),
        ("touch ignored-copy/two", True),
        ("touch unused/new.c", True),
        ("git init -q inner; touch inner/a", True),
    ],
)
def test_a_worktree_is_removed_only_if_nothing_would_be_lost(repo, command, kept):
    repo.write("ignored-copy/one", "mine")
    (repo.root / "unused").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},unused")
    repo.git("commit", "-qm", "A submodule that is not initialised")
    assert repo.work(command, copy_files=["ignored-copy"], remove_worktree=True).outcome == "completed"
    assert repo.folder.exists() == kept
    assert repo.stretto("clean").returncode == kept and repo.folder.exists() == kept


def test_a_file_that_the_person_was_sent_to_stays(repo):
    repo.write(".gitignore", ".cache/\n")
    repo.model.script(call("Write", file_path=".cache/notes.md", content="Mine"), "[CODER:DONE]")
    repo.run(agent="coder", remove_worktree=True)
    assert (repo.folder / ".cache/notes.md").read_text() == "Mine"


def test_clean_finishes_a_removal_that_was_cut_short(repo):
    repo.work("touch b.txt")
    (repo.folder / "a.txt").unlink()
    assert repo.stretto("clean").returncode == 0 and not repo.folder.exists()


@pytest.mark.parametrize("path", ["a.txt", "new.txt", ".cache/tracked", "env/tracked"])
def test_clean_keeps_a_later_edit_wherever_it_is_and_whatever_touched_the_repository(repo, path):
    repo.write(".cache/tracked"), repo.write("env/tracked"), repo.write("env/pyvenv.cfg")
    repo.commit()
    repo.work("touch b.txt")
    (repo.folder / path).write_text("mine")
    subprocess.run(["chmod", "-R", "g+w", repo.root, repo.folder], check=True)
    assert f"no commit holds {path} in" in repo.stretto("clean").stdout
