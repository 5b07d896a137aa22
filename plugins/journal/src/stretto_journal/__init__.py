"""Stores each run's events, and reads past runs back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from stretto_journal.pages import render, report
    from stretto_journal.resuming import resume, resumed
    from stretto_journal.store import Journal, Summary, find, journals, restore

__all__ = ["Journal", "Summary", "find", "journals", "render", "report", "restore", "resume", "resumed"]
_MODULES = {"render": "pages", "report": "pages", "resume": "resuming", "resumed": "resuming"}


def __getattr__(name: str) -> Any:
    """This module is imported at every start, so its names are loaded when they are used."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES.get(name, 'store')}"), name)
