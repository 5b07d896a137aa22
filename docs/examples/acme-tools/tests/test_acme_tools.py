import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from stretto_script.testing import call


class Tracker(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["Authorization"] == "Bearer dummy" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"title": f"About {self.path}", "body": "It breaks."}).encode())


def test_the_coder_can_be_given_the_tracker(scratch):
    with HTTPServer(("127.0.0.1", 0), Tracker) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        scratch.write(
            "~/.stretto/config.yaml", f"tracker_url: http://127.0.0.1:{server.server_port}\ntracker_token: dummy"
        )
        scratch.write(".stretto/config.yaml", "requires: [acme-tools]\nagents: {coder: {add_tools: [Ticket]}}")
        scratch.model.script(call("Ticket", number=12), "Done.")
        assert scratch.run("Fix ACME-12", agent="coder").outcome == "completed"
        server.shutdown()
    assert scratch.model.requests[1].messages[-1].text == "About /tickets/12\n\nIt breaks."


def test_the_policy_refuses_writes_to_a_frozen_folder(scratch):
    scratch.write(".stretto/config.yaml", "frozen_folders: [billing]")
    refused, allowed = scratch.use(*(call("Write", file_path=path, content="x") for path in ("a/../billing/x", "x")))
    assert refused.is_error and "frozen" in refused.text and not (scratch.root / "billing").exists()
    assert not allowed.is_error
