import os

from stretto import Backend, FollowUp, Reply, Scope, hookimpl, on_use
from stretto_providers import ProviderSettings

DEFAULT = "gpt-6.2-sol"


@hookimpl
def stretto_settings() -> list[type]:
    return [ProviderSettings]


@hookimpl
def stretto_backends() -> list[Backend]:
    keyed = "for OpenAI, set OPENAI_API_KEY; for a compatible server, set OPENAI_BASE_URL and add -m openai:MODEL"
    local = "for a model on your own machine, start Ollama and add -m ollama:MODEL"
    default = DEFAULT if os.environ.get("OPENAI_API_KEY") else None
    return [
        Backend("openai", on_use("stretto_openai.server:connect"), lambda: default, setup=keyed),
        Backend("ollama", on_use("stretto_openai.ollama:connect"), setup=local),
    ]


@hookimpl(tryfirst=True)
def stretto_review(scope: Scope) -> FollowUp | None:
    reply = scope.conversation.messages[-1]
    if not (isinstance(reply, Reply) and reply.model.startswith(("openai:", "ollama:"))):
        return None
    from stretto_openai import markup

    return markup.review(scope, reply)
