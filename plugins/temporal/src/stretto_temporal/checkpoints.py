"""Carries runs between machines through a git remote.

A checkpoint is a commit that holds a run's events. Its parents are the checkpoint before it and the commits that the
run needs. None is pushed by force, so a worker that was wrongly taken for dead cannot overwrite its successor's work.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from stretto import State, StrettoError, events
from stretto_git import git, resolve

IDENTITY = {"user.name": "Stretto", "user.email": "stretto@localhost"}
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")


def branch_of(state: State) -> str | None:
    """None until the branch has been made."""
    return str(state.values["", "origin"]["branch"]) if ("", "worktree") in state.values else None


class Checkpoints:
    """Those of one batch, as seen from one repository."""

    def __init__(self, root: Path, remote: str, batch: str) -> None:
        self.root, self.remote, self.refs = root, remote, f"refs/stretto/batches/{batch}"

    def git(self, *arguments: str, input: str = "") -> str:
        return git(self.root, *arguments, input=input, config=IDENTITY).strip()

    def make(self, history: list[events.Event], commits: Iterable[str] = ()) -> list[str]:
        """Gives the refs to push: the checkpoint, and the run's branch once it has one."""
        state = State.replay(history)
        own, branch = f"{self.refs}/{state.start.run}", f"refs/heads/{branch_of(state)}"
        tip = branch_of(state) and resolve(self.root, branch)
        lines = "".join(f"{json.dumps(events.dump_event(event))}\n" for event in history)
        blob = self.git("hash-object", "-w", "--stdin", input=lines)
        tree = self.git("mktree", input=f"100644 blob {blob}\tevents.jsonl\n")
        parents = [
            word for one in dict.fromkeys([resolve(self.root, own), tip, *commits]) if one for word in ("-p", one)
        ]
        self.git("update-ref", own, self.git("commit-tree", "--no-gpg-sign", *parents, "-m", "Checkpoint", tree))
        return [own, branch] if tip else [own]

    def push(self, *refs: str) -> None:
        self.git("push", "--quiet", "--atomic", "--no-follow-tags", "--", self.remote, *refs)

    def fetch(self, *runs: str) -> None:
        self.git(*FETCH, "--", self.remote, *(f"+{self.refs}/{run}:{self.refs}/{run}" for run in runs))

    def read(self, run: str) -> list[events.Event]:
        lines = self.git("cat-file", "blob", f"{self.refs}/{run}:events.jsonl").split("\n")
        return [events.load_event(json.loads(line)) for line in lines]

    def fetch_branch(self, branch: str, into: str) -> None:
        self.git(*FETCH, "--update-head-ok", "--", self.remote, f"+refs/heads/{branch}:{into}")

    def collect_branch(self, branch: str) -> None:
        """Moves the user's branch only forwards, and never under their checkout."""
        ref, fetched = f"refs/heads/{branch}", "refs/stretto/fetched"
        self.fetch_branch(branch, fetched)
        own, theirs = resolve(self.root, ref), resolve(self.root, fetched)
        heads = self.git("merge-base", "--independent", *filter(None, (own, theirs))).split()
        if heads != [own]:
            if heads != [theirs] or self.git("branch", "--show-current") == branch:
                cure = f"On that branch, run `git merge {theirs}`, and then this command again."
                raise StrettoError(f"The cluster has added to {branch}, and you are working on it too. {cure}")
            self.git("update-ref", ref, fetched)

    def discard(self) -> None:
        """Transcripts need not stay on the remote once they are collected."""
        if refs := self.git("for-each-ref", "--format=%(refname)", self.refs).split():
            self.push(*(f":{ref}" for ref in refs))
            self.git("update-ref", "--stdin", input="".join(f"delete {ref}\n" for ref in refs))
