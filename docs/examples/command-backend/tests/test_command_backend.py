import sys

PROGRAM = """
    import json, pathlib, sys

    if not pathlib.Path("warm").exists():
        pathlib.Path("warm").touch()
        sys.exit(75)
    last = json.load(sys.stdin)["messages"][-1]
    write = {"id": "1", "name": "Write", "arguments": {"file_path": "a.txt", "content": "hello"}}
    print(json.dumps({"text": "[CODER:DONE]"} if last["kind"] == "ToolResult" else {"calls": [write]}))
"""


def test_a_program_drives_the_coder_and_is_retried_when_busy(scratch):
    program = scratch.write("~/model.py", PROGRAM)
    finished = scratch.run(workflow="quick", model="command:large", model_command=[sys.executable, str(program)])
    assert (finished.outcome, finished.usage.requests, finished.usage.cost_usd) == ("completed", 2, None)
    assert (scratch.root / "a.txt").read_text() == "hello"
