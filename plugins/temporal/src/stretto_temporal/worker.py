"""`stretto worker`: takes tasks from a cluster until it is stopped."""

import asyncio
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any

import click
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.service import RPCError
from temporalio.worker import Worker

from stretto import Interrupted, Plugins, StrettoError, on_interrupt, say, structure
from stretto_queue import Night
from stretto_temporal.attempts import Attempt, Ending
from stretto_temporal.scheduling import TASK_QUEUE, Batch, Job, Schedule, connect


class ClusterLedger:
    """The workflow's budget, for a run on another thread. A run that cannot reach it stops, and is tried again."""

    def __init__(self, client: Client, batch: str) -> None:
        self._handle, self._loop = client.get_workflow_handle(batch), asyncio.get_running_loop()

    def _await(self, call: Awaitable[object]) -> object:
        try:
            return asyncio.run_coroutine_threadsafe(asyncio.wait_for(call, 60), self._loop).result()
        except (RPCError, TimeoutError) as error:
            raise Interrupted(f"Temporal did not answer: {error}") from None

    def night(self) -> Night:
        return structure(self._await(self._handle.query(Schedule.progress, [])), Batch).night

    def charge(self, id: int, cost: float | None, tokens: int) -> None:
        self._await(self._handle.signal(Schedule.charge, args=[id, cost, tokens]))

    def hold(self, provider: str, until: float) -> None:
        self._await(self._handle.signal(Schedule.hold, args=[provider, until]))


@activity.defn
async def perform(given: dict[str, Any]) -> Ending:
    job = structure(given, Job)
    attempt = Attempt(job, ClusterLedger(activity.client(), job.batch))
    _say(job, "taken")
    working = asyncio.ensure_future(asyncio.to_thread(attempt.run))
    while not working.done():
        activity.heartbeat()
        try:
            await asyncio.wait([working], timeout=0.5)
        except asyncio.CancelledError:
            # The run is waited for, so that its last checkpoint is pushed.
            attempt.performer.stop()
    try:
        ending = working.result()
    except (StrettoError, OSError) as error:
        _say(job, f"given back: {error}")
        raise ApplicationError(str(error), category=ApplicationErrorCategory.BENIGN) from None
    _say(job, ending[0])
    return ending


def _say(job: Job, text: str) -> None:
    say(f"Task {job.task.id}, run {job.task.run}: {text}", err=True)


async def _serve(address: str, jobs: int) -> None:
    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    loop.set_default_executor(ThreadPoolExecutor(jobs + 1))
    on_interrupt(lambda: loop.call_soon_threadsafe(stopped.set))
    async with Worker(
        await connect(address),
        task_queue=TASK_QUEUE,
        workflows=[Schedule],
        activities=[perform],
        max_concurrent_activities=jobs,
        # A cancel arrives with the answer to a heartbeat.
        max_heartbeat_throttle_interval=timedelta(seconds=1),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
    ):
        click.echo(f"Taking up to {jobs} at a time from {address}.", err=True)
        await stopped.wait()


@click.command()
@click.option("--temporal", "address", metavar="HOST:PORT", required=True, help="The cluster.")
@click.option("-j", "--jobs", type=click.IntRange(1, 256), default=1, metavar="N", help="Tasks at once.  [default: 1]")
@click.pass_obj
def worker(plugins: Plugins, address: str, jobs: int) -> None:
    """Take tasks from a Temporal cluster until stopped. They run with this machine's keys and sandbox."""
    plugins.require_whole()
    asyncio.run(_serve(address, jobs))
