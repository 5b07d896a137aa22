"""What developers do every day works under default settings. Packages come from a registry on loopback."""

import json
import shutil
import sys
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from stretto_script.testing import call

METADATA = {
    "METADATA": "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n",
    "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "RECORD": "",
    "entry_points.txt": "[console_scripts]\npad = pad:main\n",
}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


def run(scratch, line, tools=("Bash", "Write"), **options):
    (result,) = scratch.use(call("Bash", command=line), tools=tools, **options)
    assert not result.is_error, result.text
    return result.text


@pytest.fixture
def registry(scratch, monkeypatch):
    """The address of a server that has the package `pad`, for Python and for Node."""
    folder = scratch.write("~/registry/simple/pad/index.html", '<a href="/pad-1.0-py3-none-any.whl">pad</a>').parents[2]
    with zipfile.ZipFile(folder / "pad-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("pad.py", "def main(): print('padded')")
        for name, text in METADATA.items():
            wheel.writestr(f"pad-1.0.dist-info/{name}", text)
    manifest = {"name": "pad", "version": "1.0.0"}
    scratch.write("~/package/package.json", json.dumps(manifest))
    with tarfile.open(folder / "pad.tgz", "w:gz") as archive:
        archive.add(scratch.write("~/package/index.js", "console.log('padded')").parent, "package")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        versions = {"1.0.0": {**manifest, "dist": {"tarball": f"{address}/pad.tgz"}}}
        (folder / "pad").write_text(json.dumps({"name": "pad", "versions": versions, "dist-tags": {"latest": "1.0.0"}}))
        for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
            monkeypatch.setenv(name, f"{address}/simple")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield address
        server.shutdown()


def test_pip_installs(scratch, mechanism, registry):
    pytest.importorskip("ensurepip")
    scratch.commit()
    pip = f"{sys.executable} -m venv .venv && .venv/bin/pip install -q --disable-pip-version-check pad"
    assert run(scratch, f"{pip} && .venv/bin/pad") == "padded\n"


@needs("uv")
def test_uv_installs_and_runs_tools(scratch, mechanism, registry, monkeypatch):
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    scratch.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.11'")
    scratch.commit()
    output = run(scratch, "uv add pad && uv run pad && uv tool run pad")
    assert output.count("padded") == 2 and "warning" not in output


@needs("npm")
def test_npm_installs_from_the_users_mirror(scratch, mechanism, registry):
    scratch.write("~/.npmrc", f"registry={registry}/\r\n//example.com/:_authToken=private-text\r\n")
    scratch.write("package.json", "{}")
    scratch.commit()
    install = "npm install --silent --no-audit --no-update-notifier pad && node -e 'require(`pad`)'"
    assert run(scratch, f"npm config get registry | grep -q {registry} && {install}") == "padded\n"


@pytest.mark.parametrize("tools", [["Bash", "Write"], ["Bash"]])
def test_pytest_runs_a_server_of_its_own_with_the_network_off(scratch, mechanism, tools):
    test = """
        import socket

        def test_server(tmp_path):
            (tmp_path / "log").write_text("started")
            with socket.create_server(("localhost", 0)) as server:
                socket.create_connection(server.getsockname()).close()
    """
    scratch.write("test_server.py", test)
    scratch.commit()
    line = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q || true"
    output = run(scratch, line, tools, network=False)
    # Landlock has no loopback to give where the system refuses namespaces.
    assert "1 passed" in output or "use loopback" in str(scratch.events)
