"""What to do about a standard plugin that is not there."""

from collections.abc import Iterable

from stretto import Plugins, install_command


def absent(plugins: Plugins, names: Iterable[str]) -> list[str]:
    working = {plugin.name for plugin in plugins.installed if not plugin.disabled}
    return [name for name in names if name not in working]


def remedy(plugins: Plugins, names: Iterable[str]) -> str:
    installed = {plugin.name for plugin in plugins.installed}
    steps = []
    if disabled := [name for name in names if name in installed]:
        steps.append(f"Take {', '.join(disabled)} out of STRETTO_DISABLE.")
    if folders := [f"./plugins/{name}" for name in names if name not in installed]:
        steps.append(f"In a clone of Stretto's repository, run: {install_command(*folders)}")
    return "\n".join(steps)
