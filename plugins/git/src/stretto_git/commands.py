"""`stretto diff`, `apply` and `clean`."""

import os
import sys

import click
from attrs import evolve

from stretto import FINAL, Plugins, Project, StrettoError, UsageError, printable, say, some, structure
from stretto_git.applying import apply_changes
from stretto_git.diffs import Change
from stretto_git.repository import Repository
from stretto_git.snapshots import own_folders
from stretto_git.unsaved import unsaved
from stretto_git.work import Origin
from stretto_git.worktree import Made, Worktree
from stretto_journal import Journal, find, journals


class Past:
    """What a run's journal says of its work."""

    def __init__(self, plugins: Plugins, journal: Journal) -> None:
        self.journal, self.status = journal, journal.summary().state
        self.project = Project(journal.header.project, plugins=plugins)
        self.values = {key: value for (path, key), value in journal.state().values.items() if not path}
        self.origin = structure(self.values["origin"], Origin) if "origin" in self.values else None
        self.made = structure(self.values["worktree"], Made) if "worktree" in self.values else None
        self.absent: list[str] = []
        """The run's submodules that the user's checkout no longer has."""
        if self.made:
            self.absent = [path for path in self.made.submodules if not (self.project.root / path / ".git").exists()]
            there = {path: base for path, base in self.made.submodules.items() if path not in self.absent}
            self.made = evolve(self.made, submodules=there)

    def worktree(self) -> Worktree | None:
        if not self.origin or not self.made:
            return None
        worktree = Worktree(self.project, Repository.find(self.project.root), self.journal.id, self.origin)
        if worktree.holds(self.made):
            worktree.enter(self.made)
        return worktree

    def changes(self) -> list[Change]:
        """From the run's start to its branch, in the user's own repositories."""
        if not self.made or not (worktree := self.worktree()):
            return []
        for path in self.absent:
            changed = self.values.get("changed files", ())
            if self.status == "killed" or any(one.startswith(f"{path}/") for one in changed):
                raise StrettoError(f"This needs the submodule {path}. Restore it with `git submodule update --init`.")
        if self.status == "killed" and worktree.parts:
            with self.journal.own():
                worktree.unlock()
                worktree.commit("killed, unfinished")
        if not (tip := worktree.checkout.resolve(worktree.ref)[0]):
            raise StrettoError(f"The branch {worktree.origin.branch} of run {self.journal.id} no longer exists.")
        changes = [Change(worktree.checkout, worktree.origin.base, tip)]
        for path, base in self.made.submodules.items():
            if tip := (submodule := Repository.find(self.project.root / path)).resolve(worktree.ref)[0]:
                changes.append(Change(submodule, base, tip, f"{path}/"))
        return changes


@click.command()
@click.argument("run", required=False)
@click.pass_obj
def diff(plugins: Plugins, run: str | None) -> None:
    """Show what RUN (by default, this project's latest) changed, as a patch."""
    past, terminal = Past(plugins, find(Project(plugins=plugins), run)), sys.stdout.isatty()
    if past.origin and past.origin.branch:
        patch = "".join(change.patch() if terminal else change.patch("--binary") for change in past.changes())
    elif "diff" in past.values:
        patch = past.values["diff"]
    else:
        raise StrettoError(f"Run {past.journal.id} has no branch, and has recorded no diff.")
    if not patch:
        say(f"Run {past.journal.id} changed nothing.", err=True)
    elif terminal:
        for line in printable(patch).splitlines():
            click.secho(line, fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
    else:
        click.echo(os.fsencode(patch), nl=False)


@click.command()
@click.argument("run", required=False)
@click.option("--force", is_flag=True, help="Apply it although the run did not complete.")
@click.pass_obj
def apply(plugins: Plugins, run: str | None, force: bool) -> None:
    """Merge what RUN (by default, this project's latest) changed into your files. The index is left as it is."""
    past = Past(plugins, find(Project(plugins=plugins), run))
    name, root = past.journal.id, past.project.root
    if past.origin and not past.origin.branch:
        raise UsageError(f"Run {name} worked in place: its change is in your files already.")
    if past.status == "running":
        raise UsageError(f"Run {name} is still running.")
    if past.status != "completed" and not force:
        raise UsageError(f"Run {name} did not complete ({past.status}). To apply its work so far, add --force.")
    changes = [change for change in past.changes() if change.paths()]
    if not changes:
        say(f"Run {name} changed nothing.")
    elif paths := apply_changes(changes, own_folders(root, past.project.home)):
        say(f"Applied run {name} to {root}: {some(paths)}.")
    else:
        say(f"Your files have the change of run {name} already.")


@click.command()
@click.argument("runs", nargs=-1)
@click.option("--force", is_flag=True, help="Also remove worktrees with files that no commit holds.")
@click.pass_obj
def clean(plugins: Plugins, runs: tuple[str, ...], force: bool) -> None:
    """Remove the worktrees of RUNS (by default, all of this project's) that cannot be resumed. Branches stay."""
    project, removed, kept = Project(plugins=plugins), 0, 0
    for journal in [find(project, run) for run in runs] or journals(project):
        if not (project.home / "worktrees" / journal.id).exists():
            continue
        if (status := journal.summary().state) not in FINAL:
            say(f"Kept {journal.id}: it is {'running' if status == 'running' else 'resumable'}.")
        elif (past := Past(plugins, journal)).made and (worktree := past.worktree()):
            if not force and (lost := unsaved(worktree, past.made)):
                say(f"Kept {journal.id}: no commit holds {some(lost)} in {worktree.folder}. --force removes it.")
                kept += 1
            else:
                worktree.remove()
                removed += 1
    say(f"Removed {removed} worktree{'' if removed == 1 else 's'}. Branches and journals are kept.")
    sys.exit(1 if kept else 0)
