"""Renders templates. Another plugin's can extend `base.html`, and import `parts.html`."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, select_autoescape

from stretto import Project, printable
from stretto_journal.drawing import Drawing
from stretto_journal.store import Journal
from stretto_journal.story import Story
from stretto_journal.wording import FILTERS


def render(beside: str, name: str, /, **values: Any) -> str:
    """The file `templates/NAME` next to the module file `beside`, filled in. In `.html`, values are escaped."""
    environment = Environment(
        loader=FileSystemLoader([Path(one).parent / "templates" for one in (beside, __file__)]),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(FILTERS)
    environment.filters["kind"] = lambda value: type(value).__name__
    return printable(environment.get_template(name).render(values))


def report(project: Project, journal: Journal) -> str:
    """The run as one page of HTML, which needs no script and fetches nothing."""
    story = Story(journal)
    return render(__file__, "report.html", story=story, drawing=Drawing(project, story).root)
