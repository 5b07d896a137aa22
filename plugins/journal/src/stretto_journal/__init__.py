"""Stores each run's events, and reads past runs back."""

from typing import TYPE_CHECKING

from stretto import lazy_names

if TYPE_CHECKING:
    from stretto_journal.pages import render, report
    from stretto_journal.resuming import resume, resumed
    from stretto_journal.store import Journal, Summary, find, journals, restore

__all__ = ["Journal", "Summary", "find", "journals", "render", "report", "restore", "resume", "resumed"]
__getattr__ = lazy_names(__name__, __all__, "store", "resuming", "pages")
