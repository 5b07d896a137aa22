"""Carries runs between machines through a git remote.

A checkpoint is a commit that holds a run's events. Its parents are the run's branch and the checkpoint before it. Each
replaces only the one before it, so a worker that was wrongly taken for dead cannot overwrite its successor's work, or
add to a run that has been collected.

Git reads every ref at both ends of each push, so refs are few: one commit, `start`, holds a whole batch as it was
handed over, and a run has a ref of its own only from its first checkpoint until it is collected.
"""

import json
from collections.abc import Iterable
from pathlib import Path

from stretto import State, StrettoError, events
from stretto_git import git, resolve

IDENTITY = {"user.name": "Stretto", "user.email": "stretto@localhost"}
FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--update-head-ok")


def branch_of(state: State) -> str | None:
    """None until the branch has been made."""
    return str(state.values["", "origin"]["branch"]) if ("", "worktree") in state.values else None


class Checkpoints:
    """Those of one batch, as seen from one repository."""

    def __init__(self, root: Path, remote: str, batch: str) -> None:
        self.root, self.remote, self.batch, self.refs = root, remote, batch, f"refs/stretto/batches/{batch}"

    def git(self, *arguments: str, input: str = "") -> str:
        return git(self.root, *arguments, input=input, config=IDENTITY).strip()

    def store(self, run: str, history: list[events.Event]) -> str:
        """Gives a file for `commit`."""
        lines = "".join(f"{json.dumps(events.dump_event(event))}\n" for event in history)
        return f"100644 blob {self.git('hash-object', '-w', '--stdin', input=lines)}\t{run}.jsonl\n"

    def commit(self, files: Iterable[str], parents: Iterable[str | None]) -> str:
        options = [word for one in parents if one for word in ("-p", one)]
        tree = self.git("mktree", input="".join(files))
        return self.git("commit-tree", "--no-gpg-sign", *options, "-m", "Checkpoint", tree)

    def push(self, *refs: str, expecting: Iterable[str] = ()) -> None:
        """`expecting` holds `REF:COMMIT` for what the remote must have, or `REF:` for what it must not."""
        leases = (f"--force-with-lease={one}" for one in expecting)
        self.git("push", "--quiet", "--atomic", "--no-follow-tags", *leases, "--", self.remote, *refs)

    def branches(self) -> dict[str, str]:
        """The remote's commits, by ref."""
        rows = map(str.split, self.git("ls-remote", "--heads", "--", self.remote).splitlines())
        return {ref: commit for commit, ref in rows}

    def fetch(self, *refs: str) -> None:
        """One with a `*` need not exist."""
        self.git(*FETCH, "--", self.remote, *(f"+{ref}:{ref}" for ref in refs))

    def read(self, run: str, commit: str) -> list[events.Event]:
        lines = self.git("cat-file", "blob", f"{commit}:{run}.jsonl").split("\n")
        return [events.load_event(json.loads(line)) for line in lines]

    def collect(self, run: str) -> list[events.Event] | None:
        """A fetched checkpoint's events. The user's branch moves only forwards, and never under their checkout."""
        if not (theirs := resolve(self.root, f"{self.refs}/{run}^")):
            return None
        branch = branch_of(State.replay(history := self.read(run, f"{self.refs}/{run}")))
        own = resolve(self.root, ref := f"refs/heads/{branch}")
        heads = self.git("merge-base", "--independent", own, theirs).split() if own else [theirs]
        if heads != [own]:
            # The run's own worktree, from when it ran here, is made again if it is needed.
            place = own and self.git("for-each-ref", "--format=%(worktreepath)", ref)
            if heads != [theirs] or (place and Path(place).name != run):
                cure = f"On that branch, run `git merge {theirs}`, and then this command again."
                raise StrettoError(f"The cluster has added to {branch}, and you are working on it too. {cure}")
            self.git("update-ref", ref, theirs)
        return history

    def discard(self, *patterns: str) -> None:
        """Transcripts need not stay on the remote once they are collected."""
        if patterns and (refs := self.git("for-each-ref", "--format=%(refname)", *patterns).split()):
            self.push(*(f":{ref}" for ref in refs))
            self.git("update-ref", "--stdin", input="".join(f"delete {ref}\n" for ref in refs))
