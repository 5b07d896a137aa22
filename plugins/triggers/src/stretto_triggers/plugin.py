import re
from functools import lru_cache

from attrs import frozen

from stretto import Keys, Microagent, Scope, Trigger, hookimpl, on_use, setting


@frozen
class TriggerSettings:
    inputs: dict[str, str] = setting({}, "A value for an input of a /task microagent.", option="--input NAME=VALUE")


@hookimpl
def stretto_settings() -> list[type]:
    return [TriggerSettings]


@hookimpl
def stretto_keys() -> list[Keys]:
    from stretto_triggers.keys import TriggerKeys

    return [Keys(Microagent, TriggerKeys)]


@hookimpl
def stretto_triggers() -> list[Trigger]:
    # A project's manifests are read once for all of its microagents.
    versions = lru_cache(1)(on_use("stretto_triggers.versions:dependencies"))
    admits = on_use("stretto_triggers.versions:admits")
    return [
        Trigger("keyword", ("triggers",), on_use("stretto_triggers.keywords:fire")),
        Trigger("task", ("inputs",), on_use("stretto_triggers.tasks:fire")),
        Trigger("path", ("paths", "globs", "contains"), on_use("stretto_triggers.paths:fire")),
        Trigger("version", ("requires",), admits=lambda project, one: admits(versions(project), one)),
    ]


@hookimpl
def stretto_prepare(scope: Scope) -> None:
    start = scope.state.start
    # A task that is called is needed, so its file being unreadable is an error here.
    if absent := set(re.findall(r"(?<!\S)/([\w/-]+)", start.task)) - {one.name for one in start.microagents}:
        for entry in scope.project.catalog.entries("microagent"):
            if absent & {entry.name, entry.name.rpartition("/")[2]}:
                entry.load()
    if tasks := [one for one in start.microagents if "inputs" in one.keys]:
        from stretto_triggers.tasks import gather_inputs

        gather_inputs(scope, tasks)
