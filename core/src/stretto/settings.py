"""Settings: declared by plugins, and read from the system, the user, the project and the options, in that order."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

import attrs
from attrs import frozen
from attrs.validators import ge, gt, optional

from stretto.data import pick, structure, unstructure
from stretto.documents import locate, parse_yaml, read_text
from stretto.errors import UsageError, unknown
from stretto.requirements import require
from stretto.text import warn

if TYPE_CHECKING:
    from stretto.plugins import Plugins

T = TypeVar("T")
SYSTEM = Path("/etc/stretto/config.yaml")


def setting(
    default: T, help: str, *, option: str = "", project: bool | Callable[[Any, Any], Any] = False, validator: Any = None
) -> T:
    """A field of a class of settings, or of definitions' keys.

    `option` is its spelling on the command line, with any placeholder: `"--max-cost USD"`. A flag flips the default.
    `project` says whether a repository's own file may set it. A function, such as `min`, lets it only tighten:
    it is given the value so far and the project's, and returns the one to use.
    """
    metadata = {"help": help, "option": option, "project": project}
    initial = attrs.Factory(default.copy) if isinstance(default, dict) else default
    return cast("T", attrs.field(default=initial, metadata=metadata, validator=validator))


@frozen
class AgentChange:
    add_tools: tuple[str, ...] = ()
    model: str | None = None


@frozen
class CoreSettings:
    model: str | None = setting(None, "The model for steps and agents that name none.", project=True)
    override_model: str | None = setting(None, "The model for every step.", option="-m --model PROVIDER:MODEL")
    aliases: dict[str, str] = setting({}, "Short names for models.", project=True)
    agents: dict[str, AgentChange] = setting({}, "Changes to agents, by name.", project=True)
    disabled_microagents: tuple[str, ...] = setting((), "Microagents to leave out, by name.", project=True)
    requires: tuple[str, ...] = setting((), "Packs and plugins that must be installed.", project=True)
    max_iterations: int | None = setting(
        None,
        "Steps to run in all, in place of the workflow's limit.",
        option="--max-iterations N",
        validator=optional(gt(0)),
    )
    runner: str | None = setting(None, "What runs commands, if not the sandbox.", option="--runner NAME")
    workspace: str | None = setting(None, "What provides the workspace, if not git.", option="--workspace NAME")
    retries: int = setting(10, "Times to repeat a request that may succeed later.", validator=ge(0))
    idle_timeout: float = setting(300.0, "Seconds of silence from a model before trying again.", validator=gt(0))


def declared(plugins: "Plugins") -> dict[str, tuple[type, "attrs.Attribute[Any]"]]:
    """Every setting by name, with its class and field."""
    # Several plugins may share one class.
    owners = {CoreSettings: "", **{kind: plugin for plugin, kind in plugins.collect("stretto_settings")}}
    return plugins.unique(
        (owner, one.name, (kind, one)) for kind, owner in owners.items() for one in attrs.fields(kind)
    )


class Settings:
    """`stored` holds a resumed run's `carried` values, which stand in for the files' own."""

    def __init__(
        self, plugins: "Plugins", home: Path, root: Path, options: Mapping[str, Any], stored: Mapping[str, Any] | None
    ) -> None:
        self._declared = declared(plugins)
        self._classes: dict[type, Any] = {}
        self.values: dict[str, Any] = {}
        user, project = home / "config.yaml", root / ".stretto/config.yaml"
        layers = [(_read(SYSTEM), True), (_read(user), True)]
        if stored is None and project.exists() and project.resolve() != user.resolve():
            if not project.resolve().is_relative_to(root):
                raise UsageError(f"{project}: a link to a file outside the project is not read.")
            layers.append((_read(project), False))
        # A missing plugin explains its unknown settings, so it is reported first.
        for layer, _ in [*layers, (stored or {}, True)]:
            if listed := layer.get("requires"):
                require(plugins, pick({"requires": listed}, CoreSettings, locate(layer, "requires")).requires)
        for layer, trusted in layers:
            self._merge(layer, trusted, "settings")
        if stored is not None:
            self.values = {key: value for key, value in self.values.items() if key not in self.carried}
            self._merge(stored, True, "the run's settings")
        # A layer like the others, so that the run keeps its model when it is resumed from a shell without the variable.
        self._merge({"model": os.environ.get("STRETTO_MODEL") or None}, True, "STRETTO_MODEL")
        self._merge(options, True, "options")

    def read(self, kind: type[T]) -> T:
        if kind not in self._classes:
            self._classes[kind] = pick(self.values, kind)
        return cast("T", self._classes[kind])

    @property
    def carried(self) -> dict[str, Any]:
        """What a run stores. A setting that only the user's own files can hold may be a credential, and stays there."""
        about = {key: self._declared[key][1].metadata for key in self.values}
        return {key: self.values[key] for key in about if about[key].get("option") or about[key].get("project")}

    def _merge(self, layer: Mapping[str, Any], trusted: bool, origin: str) -> None:
        for key, given in layer.items():
            where = locate(layer, key, origin)
            if key not in self._declared:
                raise UsageError(f"{where}: {unknown('setting', key, self._declared)} Is its plugin installed and on?")
            if given is None:
                continue
            kind, field = self._declared[key]
            value = getattr(pick({key: given}, kind, where), key)
            rule = trusted or field.metadata.get("project")
            if not rule:
                raise UsageError(f"{where}: a project cannot set '{key}'. Put it in your own config.yaml instead.")
            if callable(rule):
                wanted, value = value, rule(getattr(pick(self.values, kind), key), value)
                if value != wanted and not isinstance(value, tuple | dict):
                    warn(f"{where}: a project can only tighten '{key}', so it stays as it is.")
                    continue
            self.values[key] = combine(self.values.get(key), unstructure(value))


def _read(path: Path) -> Mapping[str, Any]:
    data = parse_yaml(read_text(path), str(path)) if path.exists() else None
    if data is not None:
        structure(data, dict[str, Any], str(path))
    return data or {}


def combine(earlier: Any, later: Any) -> Any:
    """Lists add up and mappings merge by key, so that one layer does not drop another's entries."""
    if isinstance(earlier, dict) and isinstance(later, dict):
        return earlier | {key: combine(earlier.get(key), value) for key, value in later.items()}
    if isinstance(earlier, list) and isinstance(later, list):
        seen = set(map(repr, earlier))
        return earlier + [item for item in later if repr(item) not in seen]
    return later
