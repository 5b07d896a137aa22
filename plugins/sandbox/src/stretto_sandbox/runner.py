"""The runner `sandbox`: chooses a mechanism, and gives commands the run's own folders."""

import os
import subprocess
import sys
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from attrs import evolve

from stretto import Failed, Scope, Step, UsageError
from stretto_sandbox import caches, credentials, gitconfig, throwaway
from stretto_sandbox.bubblewrap import Bubblewrap
from stretto_sandbox.landlock import Landlock
from stretto_sandbox.mechanism import Mechanism, Plan
from stretto_sandbox.plugin import SandboxSettings
from stretto_sandbox.policy import Access, Policy, real
from stretto_sandbox.seatbelt import Seatbelt
from stretto_shell import Confinement, KeptShell

# The keys of steps, and the settings, that hold commands.
COMMAND_KEYS = ("run", "checks", "setup")
# Its input closes without a line only if Stretto is killed. Some package managers make their folders read-only.
JANITOR = 'read done || { sleep 1; find "$@" -type d -exec chmod u+w {} +; rm -rf "$@"; }'


def prepare(scope: Scope) -> None:
    settings = scope.settings.read(SandboxSettings)
    if not _needs_commands(scope):
        return
    if settings.sandbox and scope.project.runner and scope.project.runner.name == "sandbox":
        scope.resource(_mechanism)
    elif not settings.network:
        scope.notice("Without the sandbox, nothing keeps commands off the network.", "warning")


def _needs_commands(scope: Scope) -> bool:
    steps = [part for part in scope.project.walk(scope.workflow) if isinstance(part, Step)]
    if any(step.agent and "execute" in scope.plugins.access(step.agent.tools) for step in steps):
        return True
    holders = scope.settings.values, *(step.keys for step in steps)
    return any(keys.get(key) for keys in holders for key in COMMAND_KEYS)


def _mechanism(scope: Scope) -> Mechanism:
    reasons = []
    for kind in (partial(Bubblewrap, scope.project.root), Landlock) if sys.platform == "linux" else (Seatbelt,):
        try:
            return kind()
        except UsageError as missing:
            reasons.append(f"\n  {missing}")
    advice = "Install bubblewrap, or pass --no-sandbox to let commands do all that you can."
    raise UsageError(f"This run needs commands, and no sandbox works here:{''.join(reasons)}\n{advice}")


def open_shell(scope: Scope) -> KeptShell:
    if not scope.settings.read(SandboxSettings).sandbox:
        return KeptShell(scope)
    try:
        return KeptShell(scope, scope.root.resource(Sandbox).confine)
    except UsageError as error:
        raise Failed(str(error)) from None


def _remove_if_killed(scope: Scope, *folders: Path) -> None:
    janitor = subprocess.Popen(
        ["/bin/sh", "-c", JANITOR, "sh", *folders],
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    scope.exits.callback(janitor.communicate, b"\n")


class Sandbox:
    """What a run's steps share."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._mechanism, self._policy = scope, scope.resource(_mechanism), scope.resource(Policy)
        # Not in `scope.scratch`, where a command could swap these folders for links to others.
        self._own = real(scope.exits.enter_context(TemporaryDirectory(prefix="stretto-", ignore_cleanup_errors=True)))
        _remove_if_killed(scope, self._own, scope.scratch)
        self._temporary, cache, self._empty = self._own / "tmp", self._own / "cache", self._own / "empty"
        self._temporary.mkdir()
        self._empty.touch()
        self._variables = caches.create(cache, self._policy.workspace)
        self._variables["TMPDIR"] = "/tmp" if self._mechanism.mounts else str(self._temporary)
        if (self._policy.repository / "lfs").is_dir():
            # Even `git status` has LFS store the files that it compares.
            storage = {"GIT_CONFIG_KEY_0": "lfs.storage", "GIT_CONFIG_VALUE_0": str(cache / "lfs")}
            self._variables |= {"GIT_CONFIG_COUNT": "1", **storage}
        self._rules = dict.fromkeys((self._temporary, cache, scope.scratch), Access.WRITE)
        self._rules[self._own] = Access.READ
        self._copies = {path: self._own / f"config{number}" for number, path in enumerate(self._policy.cleaned)}
        for path, copy in self._copies.items():
            copy.write_text(self._policy.cleaned[path], encoding="utf-8")
        if (npmrc := self._copies.get(real(credentials.npmrc()))) and not self._mechanism.mounts:
            self._variables |= dict.fromkeys(("npm_config_userconfig", "NPM_CONFIG_USERCONFIG"), str(npmrc))
        for shortcoming in self._mechanism.shortcomings(self._plan({})):
            scope.notice(shortcoming, "warning")

    @cached_property
    def _can_overlay(self) -> bool:
        return self._mechanism.can_overlay(self._policy.workspace)

    def _plan(self, more: dict[Path, Access]) -> Plan:
        rules = self._policy.for_commands(self._rules | more)
        return Plan(rules, self._policy.network, self._temporary, self._copies, self._empty, self._policy.workspace)

    def confine(self, writable: bool) -> Confinement:
        workspace = self._policy.workspace
        if writable:
            return self._confinement(self._plan({}))
        if self._can_overlay:
            return self._confinement(evolve(self._plan({workspace: Access.READ}), overlay=True))
        holder = TemporaryDirectory(dir=self._own, ignore_cleanup_errors=True)
        (copy := Path(holder.name, workspace.name)).mkdir()
        plan = evolve(self._plan({workspace: Access.READ, copy: Access.WRITE}), folder=copy)
        throwaway.copy(workspace, copy, plan.rules)
        return evolve(self._confinement(plan), release=holder.cleanup)

    def _confinement(self, plan: Plan) -> Confinement:
        variables = dict(self._variables)
        if self._copies and not self._mechanism.mounts:
            path = self._scope.recall("environment", {}).get("PATH") or os.pathsep.join(os.get_exec_path())
            place = Path(mkdtemp(dir=self._own))
            variables |= gitconfig.redirect(self._copies, self._policy.repository, place, plan.folder, path)
        return evolve(self._mechanism.confine(plan), env=variables)
