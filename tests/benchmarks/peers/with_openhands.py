import os
import sys

from openhands.sdk import LLM, Conversation
from openhands.tools.preset.default import get_default_agent

llm = LLM(
    model=f"anthropic/{sys.argv[1]}", api_key=os.environ["ANTHROPIC_API_KEY"], base_url=os.environ["ANTHROPIC_BASE_URL"]
)
agent = get_default_agent(llm, cli_mode=True)
conversation = Conversation(agent, workspace=os.getcwd(), max_iteration_per_run=5000, visualizer=None)
conversation.send_message(sys.argv[2])
conversation.run()
conversation.close()
