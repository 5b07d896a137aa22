"""How each contender in the benchmark is installed and started."""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent / "peers"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stretto-benchmark"
MODEL, TASK = "claude-sonnet-5-6", "Look at data.txt"
# OpenHands needs 3.12, and each Python peer gets the interpreter that Stretto has here.
PYTHON_PEERS = {
    "mini-swe-agent": ["mini-swe-agent"],
    "langgraph": ["langgraph", "langchain", "langchain-anthropic"],
    "openhands-sdk": ["openhands-sdk", "openhands-tools"],
}


@dataclass
class Contender:
    name: str
    agent: list
    """Runs one agent with a shell tool until the model stops."""
    shell_tool: str = "Bash"
    help: list | None = None
    workflow: list | None = None
    """Runs implement-then-review."""
    farewell: str = ""
    """The command that ends its run, where a plain reply does not."""
    path: list = field(default_factory=list)
    env: dict = field(default_factory=dict)


def install():
    """Gets the newest release of each peer from its registry, and gives the versions."""
    versions = {}
    for name, packages in PYTHON_PEERS.items():
        folder = CACHE / name
        subprocess.run(["uv", "venv", "-q", "--allow-existing", "--python", sys.executable, folder], check=True)
        subprocess.run(["uv", "pip", "install", "-qU", "--compile-bytecode", "--python", folder, *packages], check=True)
        versions[name] = next(folder.glob(f"lib/*/site-packages/{name.replace('-', '_')}-*.dist-info")).stem.split("-")[
            1
        ]
    node, takt = CACHE / "node", CACHE / "takt"
    if not node.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", node, "-c", "conda-forge", "nodejs=22"], check=True)
    env = {**os.environ, "PATH": f"{node}/bin:{os.environ['PATH']}"}
    subprocess.run(["npm", "install", "--silent", "--prefix", takt, "takt@latest"], env=env, check=True)
    versions["takt"] = subprocess.check_output(
        [takt / "node_modules/.bin/takt", "--version"], env=env, text=True
    ).strip()
    return versions


def contenders():
    def stretto(name, model):
        command = Path(sys.executable).with_name("stretto")
        run = [command, "run", TASK, "-m", model]
        agent = [*run, "-a", "coder", "--max-step-requests", "1000"]
        return Contender(name, agent, help=[command, "--help"], workflow=[*run, "-w", HERE / "stretto-two.yaml"])

    takt, mini = CACHE / "takt/node_modules/.bin/takt", CACHE / "mini-swe-agent/bin/mini"
    takt_run = [takt, "--pipeline", "--skip-git", "--provider", "claude", "--model", MODEL, "-t", TASK, "-w"]
    return [
        stretto("Stretto, Claude", f"anthropic:{MODEL}"),
        stretto("Stretto, OpenAI-compatible", "openai:gpt-5"),
        Contender(
            "TAKT",
            [*takt_run, HERE / "takt-one.yaml"],
            help=[takt, "--help"],
            workflow=[*takt_run, HERE / "takt-two.yaml"],
            path=[CACHE / "node/bin", *CACHE.glob("takt/node_modules/@anthropic-ai/claude-agent-sdk-*")],
            env={
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "NO_UPDATE_NOTIFIER": "1",
                # Or its own estimate of the context ends the run before turn 500.
                "DISABLE_COMPACT": "1",
                "CLAUDE_CODE_MAX_CONTEXT_TOKENS": "10000000",
            },
        ),
        Contender(
            "mini-swe-agent",
            [mini, "-m", f"anthropic/{MODEL}", "-t", TASK, "-y", "-l", "0", "--exit-immediately"],
            shell_tool="bash",
            help=[mini, "--help"],
            farewell="echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
            env={
                "MSWEA_CONFIGURED": "true",
                "MSWEA_COST_TRACKING": "ignore_errors",
                "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            },
        ),
        Contender(
            "OpenHands SDK",
            [CACHE / "openhands-sdk/bin/python", HERE / "with_openhands.py", MODEL, TASK],
            shell_tool="terminal",
            env={"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        ),
        Contender("LangGraph", [CACHE / "langgraph/bin/python", HERE / "with_langgraph.py", MODEL, TASK], "bash"),
        Contender("bare SDK loop", [sys.executable, HERE / "floor.py", MODEL, TASK], "bash"),
    ]
