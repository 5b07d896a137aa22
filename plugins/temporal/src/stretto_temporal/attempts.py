"""One worker's attempt at one task: from its latest checkpoint, with a new one after each step."""

import fcntl
import hashlib
import time
from contextlib import suppress

from stretto import FINAL, Interrupted, Paused, Plugins, Project, Run, State, UsageError, events, warn
from stretto_git import GitError, resolve
from stretto_journal import Journal, restore
from stretto_queue import ON_BRANCH, Ledger, Performer, start_of
from stretto_temporal.checkpoints import Checkpoints, branch_of
from stretto_temporal.scheduling import Job

Ending = tuple[str, str, str | None, str | None]
"""The task's state, why it could not start, its branch and the commit that it ended on."""
OUTAGE = 120
"""For how many seconds a push is tried again, since giving the task back would repeat a finished step."""
UNREACHABLE = 128
"""Git's exit code. A push that the remote refuses gives 1."""


class Attempt:
    def __init__(self, job: Job, ledger: Ledger) -> None:
        self.job, self.ledger, self.performer = job, ledger, Performer()
        here = Project(plugins=Plugins(self.performer))
        # No files are checked out there: it holds the objects and branches of the runs' worktrees.
        root = here.home / "clones" / hashlib.sha256(job.remote.encode()).hexdigest()[:16]
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.plugins, self.checkpoints = here.plugins, Checkpoints(root, job.remote, job.batch)
        self.history: list[events.Event] = []
        self.latest: str | None = None

    def run(self) -> Ending:
        """Raises unless the task has ended, so that Temporal gives it to a worker again."""
        task, root = self.job.task, self.checkpoints.root
        project, state = self._fetch()
        if not state.finished or state.finished.outcome == "interrupted":
            results = {str(one.branch): str(one.result) for one in self.job.earlier}
            try:
                options = {} if branch_of(state) else {"start_from": start_of(root, task, results)}
            except Paused as pause:
                return "paused", str(pause), None, None
            restore(project, self.history)
            own = {**project.settings.carried, **options, **ON_BRANCH}
            reason = self.performer.perform(task, self.ledger, project, own, self._hear).reason
            # A fault of this machine or of its key need not be the next worker's.
            if not branch_of(state := State.replay(self.history)) or self.performer.closed:
                raise Interrupted(reason)
            self._push(state)
        # A run that is over has removed its own worktree, unless that holds work which is on no branch.
        self._clear(state, keep=state.finished is not None and state.finished.outcome in FINAL)
        if not state.finished or state.finished.outcome == "interrupted":
            raise Interrupted("The worker stopped.")
        return state.finished.outcome, "", branch_of(state), resolve(root, f"{self.latest}^")

    def _fetch(self) -> tuple[Project, State]:
        checkpoints, job = self.checkpoints, self.job
        with (checkpoints.root / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            checkpoints.git("init", "--quiet", "--initial-branch=stretto-worker")
            journal = Journal.of(project := Project(checkpoints.root, plugins=self.plugins), job.task.run)
            if journal.exists and journal.running:
                raise Interrupted("An earlier attempt is still running on this machine.")
            # What a dead attempt left on this machine does not match the checkpoint.
            with suppress(FileNotFoundError, UsageError):
                self._clear(journal.state())
            start, own = f"{checkpoints.refs}/start", f"{checkpoints.refs}/{job.task.run}"
            checkpoints.fetch(start, f"{own}*", *(f"{checkpoints.refs}/{one.run}" for one in job.earlier if one.owner))
            self.latest = resolve(checkpoints.root, own)
            self.history = checkpoints.read(job.task.run, self.latest or start)
            if branch := branch_of(state := State.replay(self.history)):
                checkpoints.fetch(f"refs/heads/{branch}")
        return project, state

    def _hear(self, run: Run, event: events.Event) -> None:
        if not isinstance(event, events.Streamed):
            self.history.append(event)
        # The first comes before any work, and shuts out an earlier attempt that is still alive.
        if isinstance(event, events.WorkspaceOpened | events.StepFinished):
            try:
                self._push(run.state)
            except GitError as error:
                warn(str(error))
                run.cancel()

    def _push(self, state: State) -> None:
        checkpoints, run, branch = self.checkpoints, self.job.task.run, f"refs/heads/{branch_of(state)}"
        start, own = f"{checkpoints.refs}/start", f"{checkpoints.refs}/{run}"
        commit = checkpoints.commit([checkpoints.store(run, self.history)], [branch, self.latest])
        # `start` is named so that nothing is pushed once the batch has been collected.
        expecting, deadline = [f"{start}:{start}", f"{own}:{self.latest or ''}"], time.monotonic() + OUTAGE
        while self.latest != commit:
            try:
                checkpoints.push(start, f"{commit}:{own}", f"{commit}^:{branch}", expecting=expecting)
                self.latest = commit
            except GitError as error:
                if error.exit_code != UNREACHABLE or self.performer.stopping or time.monotonic() > deadline:
                    raise
                time.sleep(2)

    def _clear(self, state: State, keep: bool = False) -> None:
        """Removes the run's branch from this machine, and its worktree unless that is to be kept."""
        if not keep:
            with suppress(GitError):
                self.checkpoints.git("worktree", "remove", "--force", "--", self.job.task.run)
        if origin := state.values.get(("", "origin")):
            self.checkpoints.git("update-ref", "-d", f"refs/heads/{origin['branch']}")
