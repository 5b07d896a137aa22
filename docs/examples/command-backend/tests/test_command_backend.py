import json
import sys

import pytest

from stretto import Reply, unstructure
from stretto_script.contracts import BackendContract
from stretto_script.testing import call

PROGRAM = """
    import json, pathlib, sys

    file = pathlib.Path.home() / "replies.json"
    reply, *rest = json.loads(file.read_text())
    file.write_text(json.dumps(rest))
    sys.exit(75) if reply == "busy" else print(json.dumps(reply))
"""


@pytest.fixture
def play(scratch):
    """Sets up a program that gives these replies in turn."""
    command = [sys.executable, str(scratch.write("~/model.py", PROGRAM))]
    scratch.write("~/.stretto/config.yaml", json.dumps({"model_command": command}))
    return lambda replies: scratch.write("~/replies.json", json.dumps(unstructure(replies)))


class TestContract(BackendContract):
    @pytest.fixture
    def model(self):
        return "command:large"

    @pytest.fixture
    def arrange(self, play):
        return play


def test_a_program_drives_the_coder_and_is_retried_when_busy(scratch, play):
    play(["busy", Reply(calls=(call("Write", file_path="a.txt", content="hello"),)), Reply("[CODER:DONE]")])
    assert scratch.run(workflow="quick", model="command:large").outcome == "completed"
    assert (scratch.root / "a.txt").read_text() == "hello"
