"""Hands a queue's tasks to a cluster, a batch at a time, and collects what becomes of them."""

import asyncio
import os
from contextlib import nullcontext, suppress
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from attrs import evolve
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode

from stretto import Paused, Run, State, StrettoError, UsageError, events, structure, unstructure, warn
from stretto_git import GitError, git, resolve
from stretto_journal import Journal, restore
from stretto_queue import CLUSTER, Queue, Shift, Task, tip
from stretto_temporal.checkpoints import Checkpoints, branch_of
from stretto_temporal.scheduling import TASK_QUEUE, Batch, Schedule, connect

# Temporal refuses a payload over 2 MB.
BATCH = 1000
WAIT = timedelta(seconds=5)
PUSHED = "pushed"
"""The queue's note of the batches that may have refs on a remote, with its address."""


class ClusterShift(Shift):
    local = False

    def __init__(self, address: str, remote: str, queue: Queue, *arguments: Any, **options: Any) -> None:
        super().__init__(queue, *arguments, **options)
        self.address, self.url, self._options = address, _url(queue, remote), f"--temporal {address} --remote {remote}"

    def work(self) -> None:
        try:
            asyncio.run(self._work())
        except RPCError as error:
            raise StrettoError(f"Temporal: {error}. Run the same command again to follow the tasks.") from None

    async def _work(self) -> None:
        client = await connect(self.address)
        if not self.queue.fact(CLUSTER):
            self._sweep(self.url)
        while not self.performer.stopping:
            if handed := self.queue.fact(CLUSTER) or await self._hand_over(client):
                await self._follow(client, handed["batch"], handed["url"])
            elif self.watch and not self.queue.night().refusal:
                await asyncio.sleep(1)
            else:
                break

    async def _hand_over(self, client: Client) -> Any:
        name, queue = f"stretto-{os.urandom(6).hex()}", self.queue
        # Until they are pushed the tasks are this process's, so that they come back if it dies.
        with queue.owners.join() as owner:
            if not (tasks := self._send(owner, Checkpoints(self.project.root, self.url, name))):
                return None
            with queue.transaction():
                queue.note(CLUSTER, {"batch": name, "url": self.url, "options": self._options})
                for id in (task.id for task in tasks.values() if task.owner):
                    queue.save(evolve(queue.get(id), owner=CLUSTER))
        batch = unstructure(Batch(self.url, self.jobs, queue.night(), tasks))
        await client.start_workflow(Schedule.run, batch, id=name, task_queue=TASK_QUEUE)
        return queue.fact(CLUSTER)

    def _send(self, owner: str, checkpoints: Checkpoints) -> dict[int, Task]:
        """Pushes the tasks that can run without a person, and gives them."""
        everything, night, root = self.queue.tasks(), self.queue.night(), self.project.root
        tasks: dict[int, Task] = {}
        files, commits, branches = list[str](), set[str](), list[str]()
        theirs: dict[str, str] | None = None
        for task in everything.values() if not night.refusal else ():
            done = [everything[id] for id in task.after if id in everything and everything[id].state == "completed"]
            due = task.state == "waiting" and {*task.after} <= {*tasks, *(one.id for one in done)}
            fits = task.id not in self.refused and len(tasks) < BATCH and not self.performer.stopping
            if not (due and fits and self.queue.claim(task.id, owner, night, "waiting")):
                continue
            theirs = checkpoints.branches() if theirs is None else theirs
            try:
                done = [evolve(one, result=tip(root, one)) for one in done]
                # Git is asked now, so that a commit that is gone fails only this task.
                commits.update(git(root, "rev-parse", f"{task.base}^0", *(f"{one.result}^0" for one in done)).split())
                files.append(checkpoints.store(task.run, history := self._history(task)))
                branches += self._branches(task, branch_of(State.replay(history)), theirs)
                tasks |= {one.id: evolve(one, title="", reason="") for one in [*done, evolve(task, owner=CLUSTER)]}
            except StrettoError as error:
                self.settle(task.id, str(error) if isinstance(error, Paused) else "", str(error))
        if tasks:
            self.queue.note(PUSHED, (self.queue.fact(PUSHED) or {}) | {checkpoints.batch: self.url})
            checkpoints.push(f"{checkpoints.commit(files, commits)}:{checkpoints.refs}/start", *branches)
        return tasks

    def _branches(self, task: Task, begun: str | None, theirs: dict[str, str]) -> list[str]:
        """What to push for a task. Raises if the remote's branch is in the way, which would stop the whole push."""
        root, name = self.project.root, begun or self.queue.order(task.id).options.get("branch")
        ref = f"refs/heads/{name}"
        if name and not begun:
            if ref in theirs:
                raise UsageError(f"--branch: '{name}' exists already on the remote, or is another task's.")
            theirs[ref] = task.base
        if not (begun and resolve(root, ref)):
            return []
        if ref in theirs and (not resolve(root, theirs[ref]) or git(root, "rev-list", "-1", f"{ref}..{theirs[ref]}")):
            raise UsageError(f"The remote's {name} has commits that yours lacks. Pull them, or delete it there.")
        return [ref]

    def _history(self, task: Task) -> list[events.Event]:
        if not (journal := Journal.of(self.project, task.run)).exists:
            return [self.new_run(task).state.start]
        history = list(journal.events())
        run = Run.resume(history, None, self.changes(task), self.project.plugins, self.project.root)
        return [*history, events.RunResumed(settings=run.state.settings)]

    async def _follow(self, client: Client, name: str, url: str) -> None:
        handle, checkpoints, quiet = client.get_workflow_handle(name), Checkpoints(self.project.root, url, name), False
        left = {id: evolve(task, reason="") for id, task in self.queue.tasks().items() if task.owner == CLUSTER}
        try:
            while (await handle.describe()).status == WorkflowExecutionStatus.RUNNING:
                if self.performer.stopping:
                    await handle.signal(Schedule.stop)
                try:
                    self._mirror(checkpoints, left, await handle.query(Schedule.progress, [*left], rpc_timeout=WAIT))
                except RPCError:
                    # Only a worker can answer.
                    if self.performer.stopping:
                        await handle.terminate()
                    elif not quiet:
                        warn(f"No worker is answering. Start one with: stretto worker --temporal {self.address}")
                    quiet = True
                await asyncio.sleep(0.5)
            self._mirror(checkpoints, left, await handle.result())
        except (RPCError, WorkflowFailureError) as error:
            if isinstance(error, RPCError) and error.status != RPCStatusCode.NOT_FOUND:
                raise
            warn(f"The workflow {name} was ended or lost. Its tasks come back as of their last checkpoints.")
        self._collect(checkpoints, left, [*left], final=True)
        self.queue.note(CLUSTER, None)
        self._sweep(url)

    def _sweep(self, url: str) -> None:
        """Clears a remote of this queue's batches, none of which may be running."""
        pushed = self.queue.fact(PUSHED) or {}
        for name in [name for name in pushed if pushed[name] == url]:
            checkpoints = Checkpoints(self.project.root, url, name)
            try:
                checkpoints.fetch(f"{checkpoints.refs}/*")
                checkpoints.discard(checkpoints.refs)
            except GitError as error:
                warn(f"Transcripts may be left under {checkpoints.refs}. The next `queue run` tries again. {error}")
            else:
                del pushed[name]
                self.queue.note(PUSHED, pushed)

    def _mirror(self, checkpoints: Checkpoints, left: dict[int, Task], progress: dict[str, Any]) -> None:
        """Brings `left` and the queue up to date, and collects the tasks that have ended."""
        batch = structure(progress, Batch)
        left |= (news := {id: task for id, task in batch.tasks.items() if id in left})
        with self.queue.spending() as night:
            night.cost, night.tokens = batch.night.cost, batch.night.tokens
            for task in news.values():
                with self.queue.changing(task.id) as own:
                    own.cost, own.tokens = task.cost, task.tokens
                    own.state = "running" if task.state == "running" else own.state
        ended = [id for id, task in news.items() if task.state not in ("waiting", "running")]
        with suppress(GitError):
            self._collect(checkpoints, left, ended, final=False)
        needed = {id for task in left.values() for id in (task.id, *task.after)}
        with suppress(GitError):
            checkpoints.discard(*(f"{checkpoints.refs}/{task.run}" for id, task in news.items() if id not in needed))

    def _collect(self, checkpoints: Checkpoints, left: dict[int, Task], ids: list[int], final: bool) -> None:
        """What fails is tried again, and is reported only once the batch has ended."""
        if ids:
            checkpoints.fetch(f"{checkpoints.refs}/*")
        for task in [left[id] for id in ids]:
            with nullcontext() if final else suppress(StrettoError):
                if history := checkpoints.collect(task.run):
                    restore(self.project, history)
                self.settle(task.id, task.reason if task.state == "paused" else "", task.reason)
                del left[task.id]


def _url(queue: Queue, remote: str) -> str:
    root = queue.project.root
    try:
        url = git(root, "config", "--get", f"remote.{remote}.url").strip()
    except GitError:
        raise UsageError(f"--remote: this repository has no remote '{remote}'. See `git remote -v`.") from None
    if (parts := urlsplit(url)).password or (parts.username and parts.scheme != "ssh"):
        raise UsageError(
            f"The address of the remote '{remote}' holds a credential, and would enter Temporal's history. "
            "Take it out, and give each machine a git credential helper or an SSH key."
        )
    return url if ":" in url else str((root / url).resolve())
