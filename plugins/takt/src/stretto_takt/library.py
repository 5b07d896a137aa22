"""Finds the files that a TAKT workflow names, and no others."""

import os
import re
import shutil
from itertools import count
from pathlib import Path
from typing import Any

from stretto import Project, UsageError, structure
from stretto_takt.config import Config

NAME = re.compile(r"[\w@][\w./-]{0,200}")
PATH = re.compile(r"(~|\.{0,2})/\S+|\S+\.(md|ya?ml|json)", re.IGNORECASE)
INSERTION = re.compile(r"^[ \t]*\{extends: *([\w./@-]+) *\}[ \t]*$|\{\{ *include: *([\w./-]+) *\}\}", re.MULTILINE)
MAX_DEPTH = 20
MAX_CHARACTERS = 10_000_000


class Library:
    """One for a workflow and all that it calls, which share its limits and its warnings."""

    def __init__(self, project: Project, workflow: Path) -> None:
        self.project, self.config, self.user = project, Config(project), Path.home() / ".takt"
        self.missing: set[str] = set()
        self.tuning: set[str] = set()
        self.steps, self._characters = count(), 0
        self._texts: dict[Path, str] = {}
        self._open: list[Path] = []
        folder = workflow.parent
        package = folder.parent if folder.name in ("workflows", "pieces") else folder
        usual = [project.root / ".takt", self.user, *self._builtins()]
        self.layers = usual if package in usual else [package, *usual]
        self._roots = [project.root, *self.layers]

    def find(self, reference: str, beside: Path, *patterns: str, after: Path | None = None) -> Path | None:
        """By path, or by name in the first layer that has one of `patterns`; `after` starts below that file."""
        if len(reference) < 250 and PATH.fullmatch(reference):
            start = Path.home() / reference[2:] if reference[:2] == "~/" else beside / reference
            candidates = [start, self.project.root / reference]
        elif not NAME.fullmatch(reference):
            return None
        else:
            package, _, name = reference.rpartition("/") if reference[0] == "@" else ("", "", reference)
            layers = [self.user / "repertoire" / package] if package else self.layers
            candidates = [layer / pattern.format(name) for layer in layers for pattern in patterns]
            candidates = candidates[candidates.index(after) + 1 :] if after in candidates else candidates
        suffixes = {Path(pattern).suffix for pattern in patterns}
        for path in (Path(os.path.normpath(one)) for one in candidates):
            if os.path.isfile(path):
                if not any(path.is_relative_to(root) for root in self._roots):
                    raise UsageError(f"'{reference}' is outside the project and TAKT's folders, so it is not read.")
                if path.suffix.lower() not in suffixes:
                    raise UsageError(f"'{reference}' must be a {' or '.join(sorted(suffixes))} file.")
                return path
        return None

    def require(self, what: str, reference: str, beside: Path, *patterns: str) -> Path:
        if path := self.find(reference, beside, *patterns):
            return path
        raise UsageError(f"no {what} '{reference}' is in .takt/, ~/.takt/ or TAKT's built-ins (STRETTO_TAKT_BUILTINS).")

    def table(self, what: str, reference: str, beside: Path, folder: str) -> tuple[dict[str, Any], Path]:
        path = self.require(what, reference, beside, f"{folder}/{{}}.yaml", f"{folder}/{{}}.yml")
        return structure(self.project.catalog.document(path), dict[str, Any], str(path)), path

    def facet(self, kind: str, reference: str, beside: Path, after: Path | None = None) -> str | None:
        """A facet's text, with what it includes and extends."""
        if not (path := self.find(reference, beside, f"facets/{kind}/{{}}.md", f"{kind}/{{}}.md", after=after)):
            return None
        if path in self._open or len(self._open) > MAX_DEPTH:
            raise UsageError(f"these include each other without end: {' -> '.join(map(str, [*self._open, path]))}.")
        if path not in self._texts:
            self._open.append(path)
            self._texts[path] = self.expand(kind, self.project.read(path), path)
            self._open.pop()
        return self.counted(self._texts[path])

    def expand(self, kind: str, text: str, file: Path) -> str:
        def insert(match: re.Match[str]) -> str:
            name = match[1] or match[2]
            found = self.facet(kind, name, file.parent, file) if match[1] else self.facet("partials", name, file.parent)
            if found is None:
                self.missing.add(name)
            return found or ""

        return INSERTION.sub(insert, text).strip()

    def counted(self, text: str) -> str:
        self._characters += len(text)
        if self._characters > MAX_CHARACTERS:
            raise UsageError(f"the workflow's facets expand to more than the limit of {MAX_CHARACTERS:,} characters.")
        return text

    def _builtins(self) -> list[Path]:
        if (chosen := os.environ.get("STRETTO_TAKT_BUILTINS")) and not Path(chosen).expanduser().is_dir():
            raise UsageError(f"STRETTO_TAKT_BUILTINS: {chosen} is not a folder.")
        installed = Path(program).resolve().parents[:3] if (program := shutil.which("takt")) else ()
        usual = (package / "builtins" for package in (self.project.root / "node_modules/takt", *installed))
        folder = Path(chosen).expanduser().resolve() if chosen else next(filter(Path.is_dir, usual), None)
        languages = ("ja", "en", "") if self.config.values.get("language") == "ja" else ("en", "")
        return [folder / language for language in languages] if folder else []
