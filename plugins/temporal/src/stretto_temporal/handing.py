"""Hands a queue's tasks to a cluster, a batch at a time, and collects what becomes of them."""

import asyncio
import os
from contextlib import suppress
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from attrs import evolve
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowFailureError
from temporalio.service import RPCError, RPCStatusCode

from stretto import Paused, Run, State, StrettoError, UsageError, events, structure, unstructure, warn
from stretto_git import GitError, git
from stretto_journal import Journal, restore
from stretto_queue import CLUSTER, Queue, Shift, Task, tip
from stretto_temporal.checkpoints import Checkpoints, branch_of
from stretto_temporal.scheduling import TASK_QUEUE, Batch, Schedule, connect

# Temporal refuses a payload over 2 MB.
BATCH = 1000
PATIENCE = timedelta(seconds=5)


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
        while not self.performer.stopping:
            if handed := self.queue.fact(CLUSTER) or await self._hand_over(client):
                name = handed["batch"]
                await self._follow(client, Checkpoints(self.project.root, handed["url"], name), name)
            elif self.watch and not self.queue.night().refusal:
                await asyncio.sleep(1)
            else:
                break

    async def _hand_over(self, client: Client) -> Any:
        name, queue = f"stretto-{os.urandom(6).hex()}", self.queue
        checkpoints = Checkpoints(self.project.root, self.url, name)
        # Until they are pushed the tasks are this process's, so that they come back if it dies.
        with queue.owners.join() as owner:
            tasks, refs = self._gather(owner, checkpoints)
            if not refs:
                return None
            checkpoints.push(*refs)
            with queue.transaction():
                queue.note(CLUSTER, {"batch": name, "url": self.url, "options": self._options})
                for id in (task.id for task in tasks.values() if task.owner):
                    with queue.changing(id) as task:
                        task.owner = CLUSTER
        batch = unstructure(Batch(name, self.url, self.jobs, queue.night(), tasks))
        await client.start_workflow(Schedule.run, batch, id=name, task_queue=TASK_QUEUE)
        return queue.fact(CLUSTER)

    def _gather(self, owner: str, checkpoints: Checkpoints) -> tuple[dict[int, Task], list[str]]:
        """The tasks that can run without a person, and the refs of their first checkpoints."""
        everything, night, root = self.queue.tasks(), self.queue.night(), self.project.root
        tasks: dict[int, Task] = {}
        refs: list[str] = []
        for task in everything.values() if not night.refusal else ():
            done = [everything[id] for id in task.after if id in everything and everything[id].state == "completed"]
            due = task.state == "waiting" and {*task.after} <= {*tasks, *(one.id for one in done)}
            if not due or task.id in self.refused or len(tasks) >= BATCH or self.performer.stopping:
                continue
            if not self.queue.claim(task.id, owner, night, "waiting"):
                continue
            try:
                done = [evolve(one, result=tip(root, one)) for one in done]
                refs += checkpoints.make(self._history(task), [task.base, *(str(one.result) for one in done)])
                tasks |= {one.id: evolve(one, title="", reason="") for one in [*done, evolve(task, owner=CLUSTER)]}
            except StrettoError as error:
                self.settle(task.id, str(error) if isinstance(error, Paused) else "", str(error))
        return tasks, refs

    def _history(self, task: Task) -> list[events.Event]:
        if not (journal := Journal.of(self.project, task.run)).exists:
            return [self.new_run(task).state.start]
        history = list(journal.events())
        run = Run.resume(history, None, self.changes(task), self.project.plugins, self.project.root)
        return [*history, events.RunResumed(settings=run.state.settings)]

    async def _follow(self, client: Client, checkpoints: Checkpoints, name: str) -> None:
        handle, batch, quiet = client.get_workflow_handle(name), None, False
        try:
            while (await handle.describe()).status == WorkflowExecutionStatus.RUNNING:
                if self.performer.stopping:
                    await handle.signal(Schedule.stop)
                try:
                    self._mirror(checkpoints, await handle.query(Schedule.progress, rpc_timeout=PATIENCE))
                except RPCError:
                    # Only a worker can answer.
                    if self.performer.stopping:
                        await handle.terminate()
                    elif not quiet:
                        warn(f"No worker is answering. Start one with: stretto worker --temporal {self.address}")
                    quiet = True
                await asyncio.sleep(0.5)
            batch = self._mirror(checkpoints, await handle.result())
        except (RPCError, WorkflowFailureError) as error:
            if isinstance(error, RPCError) and error.status != RPCStatusCode.NOT_FOUND:
                raise
            warn(f"The workflow {name} was ended or lost. Its tasks come back as of their last checkpoints.")
        for task in self.queue.tasks().values():
            if task.owner == CLUSTER:
                pause, trouble = (batch.tasks[task.id].reason, batch.troubles.get(task.id, "")) if batch else ("", "")
                self._collect(checkpoints, task, pause, trouble)
        self.queue.note(CLUSTER, None)
        with suppress(GitError):
            checkpoints.discard()

    def _mirror(self, checkpoints: Checkpoints, progress: dict[str, Any]) -> Batch:
        batch, ours = structure(progress, Batch), self.queue.tasks()
        handed = [task for task in batch.tasks.values() if task.id in ours and ours[task.id].owner == CLUSTER]
        with self.queue.spending() as night:
            night.cost, night.tokens = batch.night.cost, batch.night.tokens
            for task in handed:
                state = "running" if task.state == "running" else ours[task.id].state
                self.queue.save(evolve(ours[task.id], state=state, cost=task.cost, tokens=task.tokens))
        for task in handed:
            if task.state not in ("waiting", "running"):
                # It is tried again, and reported, when the batch ends.
                with suppress(StrettoError):
                    self._collect(checkpoints, task, task.reason, batch.troubles.get(task.id, ""))
        return batch

    def _collect(self, checkpoints: Checkpoints, task: Task, pause: str, trouble: str) -> None:
        checkpoints.fetch(task.run)
        if branch := branch_of(State.replay(history := checkpoints.read(task.run))):
            checkpoints.collect_branch(branch)
        if len(history) > 1:
            restore(self.project, history)
        self.settle(task.id, pause, trouble)


def _url(queue: Queue, remote: str) -> str:
    root = queue.project.root
    try:
        url = git(root, "config", "--get", f"remote.{remote}.url").strip()
    except GitError:
        raise UsageError(f"--remote: this repository has no remote '{remote}'. See `git remote -v`.") from None
    parts = urlsplit(url)
    if parts.password or (parts.username and parts.scheme != "ssh"):
        raise UsageError(
            f"The address of the remote '{remote}' holds a credential, and would enter Temporal's history. "
            "Take it out, and give each machine a git credential helper or an SSH key."
        )
    return url if ":" in url else str((root / url).resolve())
