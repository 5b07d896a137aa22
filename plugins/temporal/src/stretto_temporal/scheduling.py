"""The Temporal workflow: the queue's own rules, with an activity for each task.

Its history holds ids, commits and costs. Tasks' texts and transcripts go through git, and keys go nowhere.
"""

import asyncio
from datetime import timedelta
from typing import Any

from attrs import define, evolve
from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ActivityError

from stretto import UsageError, structure, unstructure
from stretto_queue import Night, Task, ready

TASK_QUEUE = "stretto"
SILENCE = timedelta(seconds=20)
"""After this long without a heartbeat, a worker is taken for dead."""


@define
class Batch:
    remote: str
    jobs: int
    night: Night
    tasks: dict[int, Task]
    """Those to do, and the completed ones that they come after."""
    stopping: bool = False


@define
class Job:
    batch: str
    remote: str
    task: Task
    earlier: list[Task]


async def connect(address: str) -> Client:
    """The namespace, TLS and any API key come from Temporal's own variables and profiles."""
    try:
        return await Client.connect(**ClientConfig.load_client_connect_config() | {"target_host": address})
    except (RuntimeError, ValueError) as error:
        raise UsageError(f"Temporal cannot be reached at {address}: {error}") from None


# Temporal's sandbox would import all of Stretto again for each execution, to guard rules that have no effects.
@workflow.defn(name="stretto-queue", sandboxed=False)
class Schedule:
    @workflow.init
    def __init__(self, batch: dict[str, Any]) -> None:
        self.batch = structure(batch, Batch)
        self.running: list[asyncio.Task[None]] = []

    @workflow.run
    async def run(self, _: dict[str, Any]) -> dict[str, Any]:
        batch = self.batch
        while True:
            due = [task for task in ready(batch.tasks) if not (batch.stopping or batch.night.refusal)]
            if not workflow.info().is_continue_as_new_suggested():
                for task in due[: batch.jobs - len(self.running)]:
                    task.state = "running"
                    self.running.append(asyncio.create_task(self._perform(task)))
            if self.running:
                self.running = (await workflow.wait(self.running, return_when=asyncio.FIRST_COMPLETED))[1]
            elif due:
                workflow.continue_as_new(unstructure(batch))
            else:
                return dict(unstructure(batch))

    async def _perform(self, task: Task) -> None:
        batch = self.batch
        try:
            ended = await workflow.execute_activity(
                "perform",
                unstructure(
                    Job(workflow.info().workflow_id, batch.remote, task, [batch.tasks[id] for id in task.after])
                ),
                start_to_close_timeout=timedelta(days=30),
                heartbeat_timeout=SILENCE,
                retry_policy=RetryPolicy(maximum_attempts=8),
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
            task.state, task.reason, task.branch, task.result = ended
        except (ActivityError, asyncio.CancelledError) as error:
            task.state, task.reason = "interrupted", "" if batch.stopping else str(error.__cause__ or error)

    @workflow.signal
    def stop(self) -> None:
        self.batch.stopping = True
        for running in self.running:
            running.cancel()

    @workflow.signal
    def charge(self, id: int, cost: float | None, tokens: int) -> None:
        self.batch.night.charge(self.batch.tasks[id], cost, tokens)

    @workflow.signal
    def hold(self, provider: str, until: float) -> None:
        self.batch.night.hold(provider, until)

    @workflow.query
    def progress(self, ids: list[int]) -> dict[str, Any]:
        """The batch with only those of these tasks that have begun, as it is asked for twice a second."""
        begun = {id: task for id in ids if (task := self.batch.tasks[id]).state != "waiting"}
        return dict(unstructure(evolve(self.batch, tasks=begun)))
