"""Standard plugins have no privileges, and each distribution declares exactly what it imports."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from importlib.util import find_spec
from pathlib import Path

import grimp
import pytest

import stretto

ROOT = Path(__file__).parents[2]
FOLDERS = {next(folder.glob("src/stretto*")).name: folder for folder in [ROOT / "core", *ROOT.glob("plugins/*")]}
PACKAGES = sorted(name for name, folder in FOLDERS.items() if any(folder.glob("src/*/*.py")))
# Picked up by ruamel.yaml itself.
NOT_IMPORTED = {"ruamel-yaml-clib"}


def canonical(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


@pytest.fixture(scope="module")
def owners():
    ours = {name: {canonical("stretto-core" if name == "stretto" else name)} for name in FOLDERS}
    return {name: set(map(canonical, found)) for name, found in packages_distributions().items()} | ours


def imports_of(package, *others):
    graph = grimp.build_graph(package, *others, include_external_packages=True, cache_dir=None)
    modules = {package, *graph.find_descendants(package)}
    return {imported for module in modules for imported in graph.find_modules_directly_imported_by(module)} - modules


@pytest.fixture(params=PACKAGES)
def package(request):
    if not find_spec(request.param):
        pytest.skip("an extra that is not installed here")
    return request.param


def test_only_public_faces_are_imported(package):
    ours = {
        name
        for name in imports_of(package, *filter(find_spec, set(PACKAGES) - {package}))
        if name.startswith("stretto")
    }
    assert ours <= (set() if package == "stretto" else {*PACKAGES, "stretto.events"})


def test_what_is_imported_is_what_is_declared(package, owners):
    project = tomllib.loads((FOLDERS[package] / "pyproject.toml").read_text())["project"]
    required = set(map(canonical, project["dependencies"]))
    optional = {canonical(one) for extra in project.get("optional-dependencies", {}).values() for one in extra}
    used = [owners.get(name, {canonical(name)}) for name in imports_of(package) - sys.stdlib_module_names]
    assert not [candidates for candidates in used if not candidates & (required | optional)]
    # A plugin may need another only for what that one contributes at run time.
    assert not {name for name in required - set().union(*used) - NOT_IMPORTED if not name.startswith("stretto-")}


def test_the_docs_name_all_that_the_core_exports():
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("hooks.md", "python.md"))
    assert not [name for name in stretto.__all__ if not re.search(rf"(`|stretto\.){name}\b", pages)]
