"""One small request, which shows whether a model can call a tool."""

from stretto import Prompt, ProviderError, Request, Scope, prompt, tool
from stretto_cli.amounts import spent


def report_ready(word: str) -> str:
    """Reports that you are ready."""
    return word


def probe(scope: Scope, model: str) -> str:
    """Says what went well, or raises an error that says what did not."""
    spec = tool(report_ready).spec
    reply = scope.complete(Request(model, "You test a connection.", (Prompt(prompt(__file__, "probe")),), (spec,)))
    for call in reply.calls:
        if call.name == spec.name and isinstance(call.arguments, dict) and "word" in call.arguments:
            return f"the model called a tool ({spent(reply.usage)})"
    if reply.calls:
        said = f"{reply.calls[0].name}({reply.calls[0].arguments})"
        problem = "The model made a call, but with the wrong name or arguments. Choose a stronger model."
    elif spec.name in (said := reply.text) and any(sign in said for sign in "{<("):
        problem = (
            "The call came back as plain text, so no tool would ever run. The server is not parsing this model's calls:"
            " give it the tool parser or chat template that matches the model (--enable-auto-tool-choice and"
            " --tool-call-parser in vLLM, --jinja in llama.cpp)."
        )
    elif reply.stop == "cut":
        problem = "The reply reached the output limit before any call. Raise the server's limit."
    else:
        problem = "The model called no tool. It may not support tools, or the server's chat template may drop them."
    raise ProviderError(f"{problem}\nIt replied: {said[:300].strip() or '(nothing)'}")
