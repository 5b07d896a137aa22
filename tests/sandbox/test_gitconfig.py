import subprocess

from stretto_sandbox.gitconfig import cleaned

CHURN = "while :; do mkdir $(seq 50); for n in $(seq 50); do : > $n/config.worktree; done; rm -r $(seq 50); done"


def test_other_worktrees_may_come_and_go_while_a_run_looks_for_tokens(scratch):
    scratch.commit()
    own = scratch.write(".git/worktrees/own/config.worktree", "[http]\nextraheader = secret\n")
    with subprocess.Popen(["sh", "-c", CHURN], cwd=own.parent.parent) as others:
        try:
            for _ in range(1000):
                assert "secret" not in cleaned(scratch.root / ".git")[own]
        finally:
            others.kill()
