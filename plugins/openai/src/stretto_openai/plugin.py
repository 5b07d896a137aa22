import os

from stretto import Backend, FollowUp, Model, Reply, Scope, hookimpl
from stretto_providers import ProviderSettings

DEFAULT = "gpt-6.2-sol"


@hookimpl
def stretto_settings() -> list[type]:
    return [ProviderSettings]


@hookimpl
def stretto_backends() -> list[Backend]:
    keyed = "for OpenAI, set OPENAI_API_KEY; for a compatible server, set OPENAI_BASE_URL and add -m openai:MODEL"
    return [
        Backend("openai", _openai, lambda: DEFAULT if os.environ.get("OPENAI_API_KEY") else None, setup=keyed),
        Backend("ollama", _ollama, setup="for a model on your own machine, start Ollama and add -m ollama:MODEL"),
    ]


@hookimpl(tryfirst=True)
def stretto_review(scope: Scope) -> FollowUp | None:
    reply = scope.conversation.messages[-1]
    if not (isinstance(reply, Reply) and reply.model.startswith(("openai:", "ollama:"))):
        return None
    from stretto_openai import markup

    return markup.review(scope, reply)


def _openai(scope: Scope, name: str) -> Model:
    from stretto_openai import server

    return server.connect(scope, name)


def _ollama(scope: Scope, name: str) -> Model:
    from stretto_openai import ollama

    return ollama.connect(scope, name)
