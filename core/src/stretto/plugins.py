"""Finds plugins and packs, loads each by itself, and collects what they contribute."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

import attrs
import pluggy

from stretto import conversation, hooks
from stretto.contributions import Backend, Condition, Keys, Rank, Trigger
from stretto.errors import UsageError, describe
from stretto.text import warn
from stretto.tools import Access, Tool, Toolset

T = TypeVar("T")
PACKS = "stretto.packs"


class Installed:
    """A plugin or a pack."""

    def __init__(self, entry_point: EntryPoint, disabled: bool) -> None:
        self.entry_point, self.name, self.disabled = entry_point, entry_point.name, disabled
        self.error: str | None = None
        self.folder: Path | None = None
        self.seconds = 0.0

    @cached_property
    def distribution(self) -> str:
        return self.entry_point.dist.name if self.entry_point.dist else self.name

    @property
    def version(self) -> str:
        return self.entry_point.dist.version if self.entry_point.dist else ""

    @property
    def rank(self) -> Rank:
        """A pack that holds `fallback.txt` gives way to every other."""
        return Rank.STANDARD if self.folder and (self.folder / "fallback.txt").exists() else Rank.PACK


class Plugins:
    """The installed plugins, and any `extra` objects or modules with hooks, which go first."""

    def __init__(self, *extra: object) -> None:
        self.manager = pluggy.PluginManager("stretto")
        self.manager.add_hookspecs(hooks)
        self.manager.register(conversation)
        self.hook, self.extra = self.manager.hook, extra
        self.disabled = {name.strip() for name in os.environ.get("STRETTO_DISABLE", "").split(",")}
        self._keyed: dict[type, type] = {}
        found = entry_points()
        points = sorted([*found.select(group="stretto"), *found.select(group=PACKS)], key=lambda point: point.name)
        self.installed = [Installed(point, point.name in self.disabled) for point in points]
        # pluggy calls the latest first, so this makes hooks run in the order of their plugins' names.
        for plugin in reversed(self.installed):
            if not plugin.disabled:
                began = time.perf_counter()
                self._load(plugin)
                plugin.seconds = time.perf_counter() - began
        for plugin_object in extra:
            self.manager.register(plugin_object)
        self.manager.check_pending()

    def _load(self, plugin: Installed) -> None:
        point = plugin.entry_point
        if point.group != PACKS and (other := self._named(plugin.name)) and self.manager.has_plugin(plugin.name):
            return self._broken(plugin, f"both {plugin.distribution} and {other.distribution} use this name")
        try:
            if point.group == PACKS:
                plugin.folder = _package_folder(point.module)
            else:
                self.manager.register(point.load(), plugin.name)
                self.manager.check_pending()
        except (Exception, SystemExit) as error:
            if point.group != PACKS and self.manager.has_plugin(plugin.name):
                self.manager.unregister(name=plugin.name)
            self._broken(plugin, describe(error))

    def _named(self, name: str) -> Installed | None:
        matching = (one for one in reversed(self.installed) if one.name == name and one.entry_point.group != PACKS)
        return next(matching, None)

    def _broken(self, plugin: Installed, error: str) -> None:
        if plugin.error is None:
            plugin.error = error
            warn(f"the plugin '{plugin.name}' is broken: {error}")

    def require_whole(self) -> None:
        """A broken plugin may be a guard, so no run goes ahead without it unless the user says so."""
        if broken := ",".join(plugin.name for plugin in self.installed if plugin.error):
            raise UsageError(f"Broken plugins: {broken}. Repair them, or set STRETTO_DISABLE={broken} to do without.")

    def owner(self, plugin_name: str) -> str:
        return plugin.distribution if (plugin := self._named(plugin_name)) else "the calling program"

    def each(self, hook: str, **arguments: object) -> Iterator[tuple[str, Callable[[], Any]]]:
        """A hook's implementations, with their plugins' names, for a caller that must outlive one's failure."""
        for one in reversed(getattr(self.hook, hook).get_hookimpls()):
            yield one.plugin_name, partial(one.function, *(arguments[key] for key in one.argnames))

    def collect(self, hook: str, **arguments: object) -> Iterator[tuple[str, Any]]:
        """Each item that a hook's implementations give, with its plugin's name. One that fails is marked as broken."""
        for name, call in self.each(hook, **arguments):
            try:
                items = list(call() or ())
                # Every kind of contribution is an attrs class. A function without `tool(...)` is the usual slip.
                if strays := [item for item in items if not hasattr(item, "__attrs_attrs__")]:
                    raise UsageError(f"it gave {strays[0]!r}, which is not of the type that this hook takes")
            except Exception as error:
                if not (plugin := self._named(name)):
                    raise
                self._broken(plugin, f"{hook}: {describe(error)}")
            else:
                yield from ((name, item) for item in items)

    def by_name(self, hook: str) -> dict[str, Any]:
        return self.unique((plugin, item.name, item) for plugin, item in self.collect(hook))

    def unique(self, named: Iterable[tuple[str, str, T]]) -> dict[str, T]:
        """Items by name, from triples of plugin, name and item. Two with one name is an error."""
        found: dict[str, tuple[str, T]] = {}
        for plugin, name, item in named:
            if name in found:
                both, cure = f"{self.owner(found[name][0])} and {self.owner(plugin)}", f"={found[name][0]} or ={plugin}"
                raise UsageError(f"Both {both} provide '{name}'. Remove one, or set STRETTO_DISABLE{cure}.")
            found[name] = plugin, item
        return {name: item for name, (_, item) in found.items()}

    @property
    def packs(self) -> list[Installed]:
        return [plugin for plugin in self.installed if plugin.folder]

    @cached_property
    def tools(self) -> dict[str, Tool | Toolset]:
        return self.by_name("stretto_tools")

    @cached_property
    def backends(self) -> dict[str, Backend]:
        return self.by_name("stretto_backends")

    @cached_property
    def triggers(self) -> dict[str, Trigger]:
        return self.by_name("stretto_triggers")

    @cached_property
    def conditions(self) -> dict[str, Condition]:
        return self.by_name("stretto_conditions")

    @cached_property
    def keys(self) -> list[Keys]:
        return [keys for _, keys in self.collect("stretto_keys")]

    def with_keys(self, base: type[T], owner: type) -> type[T]:
        """A loader's own attrs class for a definition, with the keys that plugins declare for `owner` added."""
        if base in self._keyed:
            return self._keyed[base]
        fields = {
            one.name: attrs.field(type=one.type, default=one.default, validator=one.validator, metadata=one.metadata)
            for keys in self.keys
            if keys.owner is owner
            for one in attrs.fields(attrs.resolve_types(keys.fields))
        }
        self._keyed[base] = attrs.make_class(base.__name__, fields, bases=(base,), frozen=True, kw_only=True)
        return self._keyed[base]

    def tool(self, listed: str) -> Tool | Toolset | None:
        """What an entry of an agent's tool list names."""
        toolset = self.tools.get(listed.partition(":")[0])
        return toolset if isinstance(toolset, Toolset) else self.tools.get(listed)

    def access(self, listed: tuple[str, ...]) -> set[Access]:
        return {tool.access for name in listed if (tool := self.tool(name))}

    def condition(self, text: str) -> tuple[Condition, re.Match[str]]:
        for condition in self.conditions.values():
            if match := re.fullmatch(condition.pattern, text.strip(), re.IGNORECASE | re.DOTALL):
                return condition, match
        known = ", ".join(self.conditions) or "none; install a plugin that adds some"
        raise UsageError(f"unknown condition '{text}'. The installed kinds are: {known}.")


def lazy_names(package: str, names: Collection[str], *modules: str) -> Callable[[str], Any]:
    """A `__getattr__` for a plugin's package, which is imported at every start. List the lightest modules first."""

    def find(name: str) -> Any:
        for module in modules if name in names else ():
            if hasattr(loaded := import_module(f"{package}.{module}"), name):
                return getattr(loaded, name)
        raise AttributeError(name)

    return find


def on_use(target: str) -> Callable[..., Any]:
    """The function `module:name`, whose module is imported when it is first called."""
    return lambda *arguments: resolve_name(target)(*arguments)


def _package_folder(module: str) -> Path:
    """Finding only the top-level package keeps any of its code from running."""
    top, *below = module.split(".")
    spec = find_spec(top)
    for location in (spec and spec.submodule_search_locations) or ():
        if (folder := Path(location, *below)).is_dir():
            return folder
    raise UsageError(f"its package '{module}' is not installed")
