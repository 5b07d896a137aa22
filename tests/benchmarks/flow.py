"""CPU time of wide groups and long TAKT workflows, with a model that answers at once."""

import os
import tempfile
import time
from pathlib import Path

import stretto
from stretto_script.testing import ScriptedModel


def group(size):
    members = "".join(f"      - {{name: m{index}, agent: architect}}\n" for index in range(size))
    routes = "    transitions: [{condition: all(approved), next_step: COMPLETE}]\n"
    return f"steps:\n  - name: group\n{routes}    parallel:\n{members}", lambda request: "[R:APPROVE]"


def chain(size):
    names = [*(f"s{index}" for index in range(size)), "COMPLETE"]
    step = "  - {{name: {}, persona: architect, report: notes.md, rules: [{{condition: Fine, next: {}}}]}}\n"
    steps = "".join(step.format(name, names[index + 1]) for index, name in enumerate(names[:-1]))
    return f"max_steps: infinite\nsteps:\n{steps}", lambda request: f"[{request.conversation}:1]"


for make, size in [(group, 1), (group, 90), (group, 900), (chain, 90), (chain, 900)]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
        os.environ["STRETTO_HOME"] = home
        model, file = ScriptedModel(), Path(folder, "flow.yaml")
        text, model.respond = make(size)
        file.write_text(text)
        start = time.process_time()
        finished = stretto.run("Look", workflow=str(file), model="test:model", folder=folder, plugins=[model])
        print(f"{make.__name__} of {size}: {finished.outcome}, {time.process_time() - start:.2f} s")
