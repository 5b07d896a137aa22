import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from stretto_script.contracts import ToolContract
from stretto_script.testing import call


class Tracker(BaseHTTPRequestHandler):
    def do_GET(self):
        known = self.headers["Authorization"] == "Bearer dummy" and self.path == "/tickets/12"
        self.send_response(200 if known else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"title": "Login", "body": "It breaks."}).encode())


@pytest.fixture(autouse=True)
def tracker(scratch):
    with HTTPServer(("127.0.0.1", 0), Tracker) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        scratch.write("~/.stretto/config.yaml", f"tracker_url: {address}\ntracker_token: dummy")
        yield
        server.shutdown()


class TestContract(ToolContract):
    @pytest.fixture
    def example(self):
        return call("Ticket", number=12)


def test_the_coder_can_be_given_the_tracker(scratch):
    scratch.write(".stretto/config.yaml", "requires: [acme-tools]\nagents: {coder: {add_tools: [Ticket]}}")
    scratch.model.script(call("Ticket", number=12), "Done.")
    assert scratch.run("Fix ACME-12", agent="coder").outcome == "completed"
    assert scratch.model.requests[1].messages[-1].text == "Login\n\nIt breaks."


def test_the_policy_refuses_writes_to_a_frozen_folder(scratch):
    scratch.write(".stretto/config.yaml", "frozen_folders: [billing]")
    refused, allowed = scratch.use(*(call("Write", file_path=path, content="x") for path in ("a/../billing/x", "x")))
    assert refused.is_error and "frozen" in refused.text and not (scratch.root / "billing").exists()
    assert not allowed.is_error
