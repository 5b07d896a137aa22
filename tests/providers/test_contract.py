import pytest
from loopback import Answer

from stretto_script.contracts import BackendContract


class TestBackends(BackendContract):
    @pytest.fixture(params=["sonnet", "anthropic:unlisted", "openai:gpt-6.2-sol", "openai:local", "ollama:small"])
    def model(self, request):
        return request.param

    @pytest.fixture
    def arrange(self, server, model):
        cut = "length" if model.startswith(("openai", "ollama")) else "max_tokens"

        def answer(reply):
            calls = tuple((one.name, one.arguments) for one in reply.calls)
            return Answer(reply.text, calls, thinking="Hm.", stop=cut if reply.stop == "cut" else "")

        return lambda replies: server.script(*map(answer, replies))
