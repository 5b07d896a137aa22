"""Merges what the sources supply, by name and rank."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from attrs import evolve

from stretto.contributions import Entry, Kind, Rank
from stretto.definitions import Agent, Definition, Microagent, Workflow
from stretto.documents import parse_yaml
from stretto.errors import UsageError, unknown
from stretto.settings import CoreSettings
from stretto.text import warn

if TYPE_CHECKING:
    from stretto.project import Project


class Catalog:
    def __init__(self, project: "Project") -> None:
        self._project = project
        self._entries: dict[Kind, list[Entry]] = {}
        self._loaded: dict[tuple[Kind, str], Definition | UsageError] = {}
        self._loading: list[str] = []
        self._documents: dict[Path, Any] = {}

    def entries(self, kind: Kind) -> list[Entry]:
        """All of them, shadowed ones too, the strongest first."""
        if kind not in self._entries:
            found = self._project.plugins.collect("stretto_agent_sources", project=self._project, kind=kind)
            self._entries[kind] = sorted((entry for _, entry in found if entry.kind == kind), key=lambda one: one.rank)
        return self._entries[kind]

    def winners(self, kind: Kind) -> dict[str, Entry]:
        """The strongest entry of each name."""
        return {entry.name: entry for entry in reversed(self.entries(kind))}

    def agent(self, reference: str, beside: Path | None = None) -> Agent:
        """By name or path, with the changes that settings make to it."""
        agent = cast("Agent", self._get("agent", reference, beside))
        if change := self._project.settings.read(CoreSettings).agents.get(agent.name):
            added = " ".join(_names(change.add_tools)).split()
            tools = tuple(dict.fromkeys([*agent.tools, *added]))
            return evolve(agent, tools=tools, model=change.model or agent.model)
        return agent

    def warn_of_slips(self) -> None:
        """Settings may name another project's agents, so only a near miss is taken for a mistake."""
        changed = self._project.settings.read(CoreSettings).agents
        names = self.winners("agent") if changed else {}
        for name in changed:
            if name not in names and "Did you mean" in (problem := unknown("agent", name, names)):
                warn(f"the setting `agents` has an {problem}")

    def workflow(self, reference: str, beside: Path | None = None) -> Workflow:
        return cast("Workflow", self._get("workflow", reference, beside))

    def microagents(self) -> tuple[Microagent, ...]:
        """Those that take part in this project's runs."""
        found = [one for _, one in self.sift()]
        for error in (one for one in found if isinstance(one, UsageError)):
            warn(str(error))
        return tuple(one for one in found if isinstance(one, Microagent))

    def sift(self) -> Iterator[tuple[Entry, Microagent | UsageError | str]]:
        """Each microagent's entry, with the microagent if it takes part, or else with why it does not."""
        disabled = _names(self._project.settings.read(CoreSettings).disabled_microagents)
        first: dict[str, Entry] = {}
        for entry in self.entries("microagent"):
            try:
                yield entry, "switched off in the settings" if entry.name in disabled else self._admit(entry, first)
            except UsageError as error:
                yield entry, error

    def _admit(self, entry: Entry, first: dict[str, Entry]) -> Microagent | str:
        microagent = cast("Microagent", entry.load())
        # Gates come before shadowing, so that one name can have a file for each version of a library.
        for gate in self._project.plugins.triggers.values():
            if gate.admits and microagent.keys.keys() & gate.keys and not gate.admits(self._project, microagent):
                terms = {key: microagent.keys[key] for key in gate.keys if key in microagent.keys}
                return f"not for this project: {json.dumps(terms, ensure_ascii=False)[1:-1]}"
        self._refuse_tie(winner := first.setdefault(entry.name, entry), entry)
        return microagent if winner is entry or not entry.shadowable else f"shadowed by {winner.source}"

    def read(self, kind: Kind, path: Path) -> Definition:
        """The definition in a file, from whichever plugin knows its format."""
        found = self._project.plugins.hook.stretto_read_definition(project=self._project, kind=kind, path=path)
        if found is None:
            raise UsageError(f"{path}: no installed plugin reads {kind}s from such a file. See `stretto list plugins`.")
        return cast("Definition", found)

    def document(self, path: Path) -> Any:
        """A YAML file, parsed once however many plugins look at it."""
        if path not in self._documents:
            self._documents[path] = parse_yaml(self._project.read(path), str(path))
        return self._documents[path]

    def _get(self, kind: Kind, reference: str, beside: Path | None) -> Definition:
        named = [entry for entry in self.entries(kind) if entry.name == reference]
        for rival in named[1:2]:
            self._refuse_tie(named[0], rival)
        path = None if named else self._find(kind, reference, beside)
        key = kind, str(path or reference)
        if key not in self._loaded:
            with self._without_cycle(f"{kind} {key[1]}"):
                try:
                    self._loaded[key] = self.read(kind, path) if path else self._load(kind, reference, named)
                except UsageError as error:
                    # Kept too, or a fault that many steps reach would be found again for every way to it.
                    self._loaded[key] = error
        if isinstance(loaded := self._loaded[key], UsageError):
            raise loaded
        return loaded

    def _find(self, kind: Kind, reference: str, beside: Path | None) -> Path | None:
        given = Path(reference.replace("\\", "/"))
        given = Path.home().joinpath(*given.parts[1:]) if given.parts[:1] == ("~",) else given
        # In a definition, paths start at the project's root; from a caller, at the current folder.
        bases = (self._project.root, beside) if beside else (self._project.folder, self._project.root)
        candidates = dict.fromkeys(base / given for base in bases)
        if found := next((path for path in candidates if path.is_file()), None):
            return found
        if given.suffix:
            raise UsageError(f"no {kind} file '{reference}'. Looked for {' and '.join(map(str, candidates))}.")
        return None

    def _load(self, kind: Kind, reference: str, named: list[Entry]) -> Definition:
        if named:
            return named[0].load()
        names = [entry.name for entry in self.entries(kind)]
        advice = "" if names else f" None is installed: add a plugin that reads {kind}s, and a pack that holds some."
        raise UsageError(unknown(kind, reference, names) + advice)

    @contextmanager
    def _without_cycle(self, name: str) -> Iterator[None]:
        if name in self._loading or len(self._loading) > 20:
            raise UsageError(f"these refer to each other without end: {' -> '.join([*self._loading, name])}.")
        self._loading.append(name)
        try:
            yield
        finally:
            self._loading.pop()

    def _refuse_tie(self, first: Entry, second: Entry) -> None:
        """Between two packs there is no reason to prefer either."""
        if first is second or not first.rank == second.rank == Rank.PACK:
            return
        folders = [pack.folder for pack in self._project.plugins.packs if pack.folder]
        if not any(all(Path(one.source).is_relative_to(folder) for one in (first, second)) for folder in folders):
            both = f"Both {first.source} and {second.source} define the {first.kind} '{first.name}'"
            raise UsageError(f"{both}. Remove one, or define your own to replace both.")


def _names(listed: tuple[str, ...]) -> list[str]:
    """People also write a list on one line, with commas."""
    return [name.strip() for name in ",".join(listed).split(",")]
