"""The conversation loop: model, tool calls, results and the knowledge that they trigger, model.

Each pass looks only at the conversation's state, so a resumed run enters it like any other.
"""

from typing import TYPE_CHECKING

from stretto import events
from stretto.calls import answer_calls, open_tools
from stretto.contributions import Cue, FollowUp, Question
from stretto.definitions import Agent, StepResult
from stretto.errors import Failed, Overflow
from stretto.hooks import hookimpl
from stretto.instruction import instruction
from stretto.knowledge import Knowledge
from stretto.messages import Reply, Request
from stretto.models import choose_model
from stretto.state import with_knowledge
from stretto.text import PLACEHOLDER, encodable, paragraphs, prompt

if TYPE_CHECKING:
    from stretto.scope import Scope


@hookimpl(trylast=True)
def stretto_run_step(scope: "Scope") -> StepResult | None:
    return converse(scope, scope.step.agent) if scope.step.agent else None


def converse(scope: "Scope", agent: Agent) -> StepResult:
    open_conversation(scope)
    conversation, model = scope.conversation, choose_model(scope.project, agent.model)
    while True:
        last = conversation.messages[-1]
        if conversation.pending:
            answer_calls(scope)
        elif not isinstance(last, Reply):
            _request(scope, model)
        elif last.stop == "cut":
            _say(scope, prompt(__file__, "cut"), "cut")
        else:
            result = StepResult(scope.step.name, _status(scope, last.text), last.text)
            match scope.plugins.hook.stretto_review(scope=scope, result=result):
                case FollowUp(topic, text):
                    _say(scope, text, topic)
                case Question(text):
                    answer = scope.ask(text, key=f"reply {conversation.replies}")
                    _say(scope, answer, "person", cue=answer)
                case _:
                    return result


def open_conversation(scope: "Scope") -> None:
    """Gives the step its system prompt, instruction and tools, unless it has them."""
    step, name = scope.step, scope.conversation_id
    earlier = scope.state.conversations.get(name)
    if earlier is None or (step.fresh_conversation and earlier.started_by != scope.path):
        system, always = step.agent.prompt if step.agent else "", scope.root.resource(Knowledge).always
        scope.emit(events.ConversationStarted(conversation=name, system=system, activations=always))
    if scope.conversation.prompted_by != scope.path:
        written = paragraphs(
            scope.state.start.task, PLACEHOLDER.sub(" ", step.instruction), *scope.state.answers.values()
        )
        _say(scope, instruction(scope), "step", cue=written)
    if scope.conversation.tools is None:
        specs = tuple(tool.spec for tool in scope.resource(open_tools).values())
        scope.emit(events.ToolsOffered(conversation=name, tools=specs))


def _say(scope: "Scope", text: str, author: str, cue: str = "") -> None:
    fired = scope.root.resource(Knowledge).fire(scope, Cue(cue), scope.conversation.active.values())
    scope.emit(
        events.Prompted(conversation=scope.conversation_id, text=encodable(text), author=author, activations=fired)
    )


def _status(scope: "Scope", text: str) -> str | None:
    readers = (condition.read_status for condition in scope.plugins.conditions.values() if condition.read_status)
    return next((status for read in readers if (status := read(scope, text)) is not None), None)


def _request(scope: "Scope", model: str) -> None:
    conversation, name = scope.conversation, scope.conversation_id

    def request() -> Request:
        return Request(model, conversation.system, tuple(conversation.messages), conversation.tools or (), name)

    def compact(overflow: bool) -> bool:
        summary = scope.plugins.hook.stretto_compact(scope=scope, request=request(), overflow=overflow)
        if summary is not None:
            kept = with_knowledge(paragraphs(*conversation.pinned), conversation.triggered)
            scope.emit(
                events.Compacted(conversation=name, text=prompt(__file__, "compacted", kept=kept, summary=summary))
            )
        return summary is not None

    compacted = compact(overflow=False)
    while True:
        try:
            scope.complete(request())
            return
        except Overflow as error:
            if compacted or not (compacted := compact(overflow=True)):
                advice = "Shorten the task and prompts, or choose a model with a larger context"
                raise Failed(f"The conversation does not fit {model} ({error}). {advice}.") from None
