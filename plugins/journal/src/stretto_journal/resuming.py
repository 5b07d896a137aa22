"""Goes on with a run from its journal."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from stretto import Plugins, Project, Run, events
from stretto_journal.store import Journal, Recorder, find


@contextmanager
def resumed(
    journal: Journal,
    answer: str | None = None,
    options: Mapping[str, Any] | None = None,
    plugins: Plugins | None = None,
) -> Iterator[Run]:
    """Owns the journal, and gives its run, ready to `execute`. Raises `UsageError` if it has an owner already."""
    # The lock comes before the reading, or another owner could add events in between.
    with journal.own() as file:
        with journal.replaying():
            run = Run.resume(journal.events(), answer, options, plugins, Path(journal.header.project))
        recorder = run.scope.resource(Recorder)
        recorder.journal, recorder.file = journal, file
        yield run


def resume(
    run: str | None = None,
    *,
    answer: str | None = None,
    model: str | None = None,
    folder: str | Path = ".",
    on_event: Callable[[events.Event], None] | None = None,
    plugins: Iterable[object] = (),
    **options: Any,
) -> events.RunFinished:
    """Goes on with a run, as `stretto resume` does. The other arguments are those of `stretto.run`."""
    project = Project(folder, plugins=Plugins(*plugins))
    with resumed(find(project, run), answer, {"override_model": model, **options}, project.plugins) as started:
        started.listeners += [on_event] if on_event else []
        return started.execute()
