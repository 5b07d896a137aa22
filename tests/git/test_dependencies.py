import json
import os
import shutil
import subprocess
import sys

import pytest

from stretto_script.testing import call

FINDER = """
    import sys
    from importlib.machinery import PathFinder
    from pathlib import Path

    MAPPING = {{'shop': '{root}/src/shop'}}

    class Finder:
        def find_spec(name, path=None, target=None):
            return PathFinder.find_spec(name, [str(Path(MAPPING[name]).parent)]) if name in MAPPING else None

    def install():
        sys.meta_path.append(Finder)
"""
EDIT = "echo 'PRICE = 20' > src/shop/__init__.py"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def environment(repo, prefix, monkeypatch=None):
    """A virtual environment with a dependency and a console script. Gives its folder of packages."""
    repo.write("src/shop/__init__.py", "PRICE = 1\n")
    repo.write("src/shop/ignored_version.py", "VERSION = 'built'\n")
    repo.write("pyproject.toml", "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['not-downloadable']\n")
    repo.commit()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    site = next(prefix.glob("lib/python*/site-packages"))
    (site / "dependency.py").write_text("NAME = 'dependency'\n")
    imports = "import dependency, shop.ignored_version as v, shop\nprint(dependency.NAME, v.VERSION, shop.PRICE)\n"
    (prefix / "bin/price").write_text(f"#!{prefix}/bin/python\n{imports}")
    (prefix / "bin/price").chmod(0o755)
    if monkeypatch:
        monkeypatch.setenv("VIRTUAL_ENV", str(prefix))
        monkeypatch.setenv("PATH", f"{prefix}/bin:{os.environ['PATH']}")
    return site


@pytest.mark.parametrize("place", ["project/env", "environments/shop"])
def test_a_check_that_names_the_environment_by_its_path_runs_the_worktrees_code(repo, monkeypatch, place):
    site = environment(repo, prefix := repo.root.parent / place, monkeypatch)
    (site / "shop.pth").write_text(f"{repo.root}/src")
    assert repo.work(EDIT, checks=[f"{prefix}/bin/price | grep 20"]).outcome == "completed"


@pytest.mark.parametrize("style", ["path", "relative path", "linked path", "finder", "copy"])
@pytest.mark.parametrize("place", ["project/env", "environments/shop"])
def test_an_active_environment_runs_the_worktrees_code(repo, monkeypatch, style, place):
    site = environment(repo, repo.root.parent / place, monkeypatch)
    (link := repo.root.with_name("link")).symlink_to(repo.root)
    paths = {"path": repo.root, "relative path": os.path.relpath(repo.root, site), "linked path": link}
    if style in paths:
        (site / "shop.pth").write_text(f"{paths[style]}/src")
    elif style == "finder":
        repo.write(str(site / "__editable___shop_finder.py"), FINDER.format(root=repo.root))
        (site / "__editable__.shop.pth").write_text("import __editable___shop_finder as f; f.install()")
    else:
        shutil.copytree(repo.root / "src/shop", site / "shop")
        repo.write(str(site / "shop-1.dist-info/direct_url.json"), json.dumps({"url": repo.root.as_uri()}))
    finished = repo.work(f"{EDIT}; price; python -Ic 'import shop; print(shop.PRICE + 1)'")
    assert repo.output == "dependency built 20\n21"
    assert finished.details["changed_files"] == ["src/shop/__init__.py"] and len(repo.files()) == 4


@pytest.mark.parametrize(
    "command",
    [".venv/bin/price", "source .venv/bin/activate; price", pytest.param("uv run --offline price", marks=needs("uv"))],
)
def test_the_projects_own_environment_works_without_being_active(repo, monkeypatch, command):
    monkeypatch.setenv("STRETTO_HOME", str(repo.home / "with space"))
    (environment(repo, repo.root / ".venv") / "shop.pth").write_text(f"{repo.root}/src\n")
    repo.work(f"{EDIT}; {command} 2>&1 | tail -1")
    assert repo.output == "dependency built 20"


def test_a_python_that_is_no_virtual_environment_runs_the_worktrees_code(repo, monkeypatch):
    # As `pip install --user -e .` leaves it.
    site = environment(repo, base := repo.root.parent / "user")
    (site / "shop.pth").write_text(f"{repo.root}/src\n")
    (base / "pyvenv.cfg").unlink()
    (programs := repo.root.parent / "bin").mkdir()
    (programs / "python").symlink_to(os.path.realpath(sys.executable))
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("PYTHONUSERBASE", str(base))
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    finished = repo.work(f"{EDIT}; price; python -c 'import shop; print(shop.PRICE + 1)'")
    assert repo.output == "dependency built 20\n21" and finished.details["changed_files"] == ["src/shop/__init__.py"]


@needs("uv")
def test_uv_follows_the_run_when_its_environment_is_set_to_be_elsewhere(repo, monkeypatch):
    prefix = repo.root.parent / "environments/shop"
    (environment(repo, prefix, monkeypatch) / "shop.pth").write_text(f"{repo.root}/src\n")
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", str(prefix))
    repo.work(f"{EDIT}; uv run --offline price 2>&1 | tail -1")
    assert repo.output == "dependency built 20"


def test_installing_in_the_worktree_leaves_the_users_environment_alone(repo, monkeypatch):
    environment(repo, repo.root / ".venv", monkeypatch)
    before = repo.state()
    site = "$(python -c 'import site; print(site.getsitepackages()[0])')"
    repo.work(f"echo 'NAME = 2' > {site}/dependency.py; python -c 'import dependency; print(dependency.NAME)'")
    assert repo.output == "2" and repo.state() == before


def test_an_install_that_cannot_be_mirrored_stops_the_run_and_names_setup(repo, monkeypatch):
    repo.write("ignored-build/shop/__init__.py")
    (environment(repo, repo.root / ".venv", monkeypatch) / "shop.pth").write_text(f"{repo.root}/ignored-build\n")
    finished = repo.run(agent="coder")
    assert finished.outcome == "failed" and "`setup`" in finished.reason and not repo.model.requests
    assert repo.work("true", setup=["true"]).outcome == "completed"


def test_an_extension_module_does_not_outlive_a_change_to_its_source(repo, monkeypatch):
    repo.write("src/shop/fast.c", "old\n")
    (environment(repo, repo.root / ".venv", monkeypatch) / "shop.pth").write_text(f"{repo.root}/src\n")
    os.utime(repo.write(module := "src/shop/fast.abi3.so", "old\n"), (1, 1))
    assert repo.work(EDIT, checks=[f"grep old {module}"]).outcome == "completed" and module not in repo.files()
    edit, build = "echo new > src/shop/fast.c", f"cp src/shop/fast.c {module}"
    repo.model.script(call("Bash", command=edit), "Done.", call("Bash", command=build), "Done.")
    assert repo.run(agent="coder", checks=[f"grep new {module}"]).outcome == "completed"
    assert f"removed {module}" in repo.model.requests[-2].messages[-1].text
    for change in (edit, "rm src/shop/fast.c"):
        assert repo.run(flow=f"steps: [{{name: a, run: {change}, checks: grep old {module}}}]").outcome == "paused"
    repo.model.script(
        call("Bash", command="rm src/shop/fast.c"), "Done.", call("Bash", command=f"sleep 0.1; date > {module}")
    )
    repo.model.script("Done.")
    assert repo.run(agent="coder", checks=[f"test -f {module}"]).outcome == "completed"


@pytest.mark.parametrize("name", [".venv", "env"])
def test_the_headers_in_an_environment_that_git_does_not_ignore_are_no_sources(repo, monkeypatch, name):
    (site := environment(repo, repo.root / name, monkeypatch)).joinpath("numpy.h").touch()
    (site / "shop.pth").write_text(f"{repo.root}/src\n")
    (repo.root / name / ".gitignore").unlink(missing_ok=True)
    repo.write(module := "src/shop/fast.abi3.so")
    assert repo.work(EDIT, checks=[f"test -f {module}"]).outcome == "completed"


def test_an_extension_module_does_not_outlive_a_change_that_the_run_starts_from(repo, monkeypatch):
    repo.write("src/shop/fast.c", "old\n")
    (environment(repo, repo.root / ".venv", monkeypatch) / "shop.pth").write_text(f"{repo.root}/src\n")
    os.utime(repo.write(module := "src/shop/fast.abi3.so", "old\n"), (1, 1))
    for branch, edit in (("python", EDIT), ("c", "echo new > src/shop/fast.c")):
        repo.run(flow=f'steps: [{{name: a, run: "{edit}"}}]', branch=branch)
    for start, outcome in (("python", "completed"), ("c", "paused")):
        repo.model.script("Seen.")
        assert repo.run(agent="architect", start_from=start, checks=[f"grep old {module}"]).outcome == outcome
    build, built = f"cp src/shop/fast.c {module}", [f"grep new {module}"]
    repo.model.script("Done.", call("Bash", command=build), "Done.")
    assert repo.run(agent="coder", start_from="c", checks=built).outcome == "completed"
    assert f"removed {module}" in repo.model.requests[-2].messages[-1].text
    assert repo.work("true", start_from="c", setup=[build], checks=built).outcome == "completed"
    assert "Removed" not in repo.notices


def test_pythonpath_follows_the_run(repo, monkeypatch):
    repo.write("src/shop/__init__.py", "PRICE = 1\n")
    monkeypatch.setenv("PYTHONPATH", f"/nowhere:{repo.root}/src")
    repo.work(f"{EDIT}; {sys.executable} -c 'import shop; print(shop.PRICE)'")
    assert repo.output == "20"


@pytest.mark.parametrize("absolute", [False, True])
def test_node_modules_link_to_the_worktrees_packages(repo, absolute):
    repo.write("packages/shop/index.js", "old\n")
    repo.write("packages/shop/node_modules/inner/index.js", "inner\n")
    repo.write("node_modules/@co/tool/index.js", "tool\n")
    (repo.root / "node_modules/@co/shop").symlink_to(f"{repo.root if absolute else '../..'}/packages/shop")
    before = repo.state()
    repo.work(
        "echo new > packages/shop/index.js; cd -P node_modules/@co/tool;"
        "cat index.js ../shop/index.js ../shop/node_modules/inner/index.js; echo patched > index.js"
    )
    assert repo.output == "tool\nnew\ninner" and repo.state() == before
    assert repo.files() == [".gitignore", "a.txt", "packages/shop/index.js"]
    assert not (repo.folder / "node_modules").exists()


def test_submodules_are_there_and_changes_in_them_are_kept(repo):
    repo.git("clone", "-q", ".", library := repo.root.with_name("library"))
    for name in ("vendor/lib", "unused"):
        repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, name)
    repo.commit()
    repo.git("submodule", "-q", "deinit", "-f", "unused")
    repo.write("vendor/lib/mine.txt", "uncommitted\n")
    repo.write("vendor/lib/.env", "A=1\n")
    before = repo.state()
    finished = repo.work("cat vendor/lib/mine.txt; echo patched > vendor/lib/a.txt; touch b.txt")
    assert repo.output == "uncommitted" and repo.state() == before
    assert finished.details["changed_files"] == ["b.txt", "vendor/lib/a.txt"] and "inside vendor/lib" in repo.notices
    assert "uncommitted work in vendor/lib" in repo.notices and "vendor/lib/.env" in repo.notices
    assert repo.stretto("clean").returncode == 0 and "b/vendor/lib/a.txt" in repo.stretto("diff").stdout
    assert repo.stretto("apply").returncode == 0 and (repo.root / "vendor/lib/a.txt").read_text() == "patched\n"


def test_a_submodule_that_the_run_or_the_user_removed_blocks_only_the_changes_inside_it(repo):
    repo.git("clone", "-q", ".", library := repo.root.with_name("library"))
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "lib")
    repo.commit()
    repo.work("rm -r lib")
    assert repo.stretto("clean").returncode == 0
    inside, outside = repo.work("touch lib/b.txt").run, repo.work("touch b.txt").run
    repo.git("submodule", "-q", "deinit", "-f", "lib")
    assert "needs the submodule lib" in repo.stretto("apply", inside).stderr
    assert repo.stretto("apply", outside).returncode == repo.stretto("clean", outside).returncode == 0
    assert "lib/b.txt" in repo.stretto("clean", inside).stdout


@needs("git-lfs")
def test_lfs_files_are_there_and_stay_in_lfs(repo):
    repo.git("lfs", "install", "--local")
    repo.git("lfs", "track", "*.bin")
    repo.write("data.bin", "large\n")
    repo.commit()
    finished = repo.work("cat data.bin; echo larger > more.bin")
    assert repo.output == "large" and finished.details["changed_files"] == ["more.bin"]
    assert "oid sha256:" in repo.git("show", f"{finished.details['branch']}:more.bin")
    assert repo.stretto("apply").returncode == 0 and (repo.root / "more.bin").read_text() == "larger\n"
