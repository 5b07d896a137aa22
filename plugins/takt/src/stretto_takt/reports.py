"""Reports are files in `{report_dir}`, where later steps and checks read them."""

import os
from pathlib import Path

from stretto import Scope, ToolError, clip, prompt, tool, unknown
from stretto_takt.extras import extras

KEY = "reports"


def write_report(scope: Scope, name: str, content: str) -> str:
    """Saves one of this step's reports, whole."""
    declared = extras(scope.step).reports
    if (chosen := name.removeprefix(scope.render("{report_dir}/"))) not in declared:
        raise ToolError(unknown("report", name, declared))
    scope.save_report(chosen, content)
    scope.record(KEY, {**scope.recall(KEY), chosen: "supplied"})
    return f"Saved {chosen}."


TOOL = tool(write_report, name="WriteReport", access="read", ordered=True)


def note_versions(scope: Scope) -> None:
    """Remembers the files as the step finds them, so that an earlier round's report is not taken for this one's."""
    if declared := extras(scope.step).reports:
        scope.once(KEY, lambda: {name: _version(scope, name) for name in declared})


def fill_in(scope: Scope, final_message: str) -> None:
    for name, version in scope.recall(KEY, {}).items():
        if _version(scope, name) in (version, None):
            scope.save_report(name, final_message)
            scope.record(KEY, {**scope.recall(KEY), name: _version(scope, name)})


def read(scope: Scope, name: str) -> str:
    if ".." in Path(name).parts or not (file := scope.report(name)).is_file():
        return f"(There is no report {name} yet.)"
    with file.open(encoding="utf-8", errors="replace") as stream:
        return clip(scope.filter(stream.read(1 << 20)))


def listing(scope: Scope) -> str:
    """Searches skip the folder, so an agent is told what it holds."""
    folder = f"{scope.report('')}/"
    names = sorted(os.path.join(at, name).removeprefix(folder) for at, _, files in os.walk(folder) for name in files)
    return prompt(__file__, "folder", folder=scope.render("{report_dir}"), names=", ".join(names)) if names else ""


def _version(scope: Scope, name: str) -> int | None:
    file = scope.report(name)
    return file.stat().st_mtime_ns if file.is_file() else None
