import subprocess
import sys

from langchain.agents import create_agent


def bash(command: str) -> str:
    """Runs a command."""
    return subprocess.check_output(["bash", "-c", command], text=True)


agent = create_agent(f"anthropic:{sys.argv[1]}", tools=[bash])
agent.invoke({"messages": [{"role": "user", "content": sys.argv[2]}]}, {"recursion_limit": 5000})
