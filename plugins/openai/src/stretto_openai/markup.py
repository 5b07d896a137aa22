"""What is left in a reply's text when a server's parser does not match its model."""

import re
from collections.abc import Iterable

from attrs import evolve

from stretto import Failed, FollowUp, Reply, Scope, ToolSpec, prompt
from stretto_openai.pieces import make_calls
from stretto_providers import read_arguments

# Some chat templates put the opening tag in the prompt, so that the reply has only the closing one.
REASONING = re.compile(r"\A(\s*<think>.*?(</think>|\Z)|((?!<think>).)*?^</think>)\s*", re.DOTALL | re.MULTILINE)
OPENING = re.compile(r"<tool_call>|<function=|\[TOOL_CALLS\]|<\|python_tag\|>")
TOPIC = "call as text"


def without_markup(reply: Reply) -> Reply:
    """A status that the model only thought about must not count, nor half of a call be kept."""
    text = REASONING.sub("", reply.text)
    return evolve(reply, text=OPENING.split(text, 1)[0] if reply.stop == "cut" else text)


def calls_in_text(reply: Reply, tools: Iterable[ToolSpec]) -> Reply | None:
    """The reply with its calls, if it ends with some in tags or a JSON fence, or is nothing but one."""
    if reply.calls or reply.stop != "end":
        return None
    said, *written = reply.text.split("<tool_call>" if "<tool_call>" in reply.text else "```json\n")
    if not written:
        said, written = "", [said]
    found = [read_arguments(one.strip().removesuffix("</tool_call>").strip("`")) for one in written]
    names = [tool.name for tool in tools]
    if not all(isinstance(one, dict) and one.get("name") in names for one in found):
        return None
    calls = make_calls((None, one["name"], one.get("arguments", one.get("parameters"))) for one in found)
    return evolve(reply, text=said.strip(), calls=calls, provider_data=None)


def review(scope: Scope, reply: Reply) -> FollowUp | None:
    """Taken for a final message, a call would end the step with its work not done. Once may be a slip."""
    conversation = scope.conversation
    if not (tools := conversation.tools):
        return None
    text = reply.text.strip()
    if not (OPENING.match(text) or text.endswith(("</tool_call>", "</function>")) or calls_in_text(reply, tools)):
        return None
    if conversation.follow_ups[TOPIC] and conversation.messages[-2].text == prompt(__file__, "as_text"):
        raise Failed(
            f"{reply.model} writes its tool calls as text, so they were not run. Give the server the model's own "
            "chat template and tool-call parser, or set calls_in_text for this model."
        )
    return FollowUp(TOPIC, prompt(__file__, "as_text"))
