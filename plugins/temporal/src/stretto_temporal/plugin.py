"""Declares `stretto worker`, and gives `stretto queue run --temporal` its shift."""

from collections.abc import Callable
from functools import partial

from stretto import Subcommand, hookimpl


@hookimpl
def stretto_commands() -> list[Subcommand]:
    return [Subcommand("worker", "Take tasks from a Temporal cluster.", "stretto_temporal.worker:worker")]


@hookimpl(optionalhook=True)
def stretto_cluster(address: str, remote: str) -> Callable[..., object]:
    from stretto_temporal.handing import ClusterShift

    return partial(ClusterShift, address, remote)
