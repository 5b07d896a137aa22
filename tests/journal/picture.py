"""Makes docs/report.png: `python tests/journal/picture.py docs/report.png`.

The model is scripted. The tools, the check, the routing and the prices are real.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from stretto_script.testing import Scratch, ScriptedModel

sys.path.insert(0, str(Path(__file__).parents[1]))
from loopback import Answer, Loopback, call

FLOW = """
    steps:
      - name: implement
        agent: coder
        instruction: STEP implement
        transitions: [{condition: done, next_step: reviews}, {condition: blocked, next_step: ABORT}]
      - name: reviews
        parallel:
          - {name: design, agent: architect, instruction: STEP design}
          - {name: security, agent: security-reviewer, instruction: STEP security}
        transitions:
          - {condition: all(approved), next_step: verify}
          - {condition: any(rejected), next_step: implement}
      - name: verify
        agent: supervisor
        instruction: STEP verify
        transitions: [{condition: approved, next_step: COMPLETE}, {condition: rejected, next_step: implement}]
"""
CODE = '''
    from urllib.parse import urlsplit


    def after_login(query):
        """Where to send someone who has just signed in."""
        return query.get("next", "/")
'''
TEST = """
    import unittest

    from login import after_login


    class AfterLogin(unittest.TestCase):
        def test_other_sites_are_refused(self):
            self.assertEqual(after_login({"next": "https://evil.example"}), "/")
"""
CHECK = "python3 -B -m unittest"
OLD, FIRST = 'return query.get("next", "/")', 'return "/" if urlsplit(target).netloc else target'
SECOND = 'local = target.startswith("/") and not urlsplit(target.replace("\\\\", "/")).netloc\n    '
READ = call("Read", file_path="login.py")
SCRIPT = {
    "implement": [
        call("Grep", pattern="after_login"),
        READ,
        call("Edit", file_path="login.py", old_string=OLD, new_string=f'target = query.get("next", "/")\n    {FIRST}'),
        "Redirects to another host now go to the home page.\n[CODER:DONE]",
        call("Edit", file_path="login.py", old_string=FIRST, new_string=f'{SECOND}return target if local else "/"'),
        call("Bash", command=CHECK),
        "Only local paths are followed, and a backslash counts as a slash.\n[CODER:DONE]",
    ],
    "design": [READ, "Small, and in the right place.\n[ARCHITECT:APPROVE]", "Still clear.\n[ARCHITECT:APPROVE]"],
    "security": [
        READ,
        "login.py:7 lets /\\evil.example through, which browsers read as a host.\n[REVIEWER:REJECT]",
        READ,
        "The backslash case is closed.\n[REVIEWER:APPROVE]",
    ],
    "verify": [call("Bash", command=CHECK), "The tests pass, and the task is done.\n[SUPERVISOR:APPROVE]"],
}


def respond(request):
    answer = SCRIPT[request.text.rpartition("STEP ")[2].split()[0]][request.turn]
    answer = Answer(answer) if isinstance(answer, str) else answer
    tokens = {"input": 3000 + 900 * request.turn, "cached": 2800 * bool(request.turn), "output": 350}
    return Answer(answer.text, answer.calls, usage=tokens, delay=1.5)


with tempfile.TemporaryDirectory() as base, Loopback() as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    scratch, server.respond = Scratch(Path(base).resolve(), ScriptedModel()), respond
    os.environ.update(server.env, STRETTO_HOME=str(scratch.home))
    for name, text in {".stretto/workflows/reviewed.yaml": FLOW, "login.py": CODE, "test_login.py": TEST}.items():
        scratch.write(name, text)
    scratch.commit()
    task = "Stop the login page from redirecting to other sites"
    ran = scratch.stretto("run", task, "-w", "reviewed", "-m", "sonnet", "--check", CHECK)
    assert ran.returncode == 0, ran.stderr
    page = browser.new_page(viewport={"width": 1160, "height": 1000})
    page.set_content(scratch.stretto("report", "-o", "-").stdout)
    end = page.get_by_role("heading", name="Cost").bounding_box()["y"]
    page.screenshot(path=sys.argv[1], full_page=True, clip={"x": 0, "y": 0, "width": 1160, "height": end - 6})
