"""An `ask` step."""

from stretto import Scope, StepResult, paragraphs
from stretto_markers import named_statuses


def ask_person(scope: Scope, template: str) -> StepResult:
    question = scope.render(template).strip()
    choices = {status.casefold(): status for status in named_statuses(scope) if status.casefold() != "answered"}
    offer = f"{question} ({' / '.join(choices.values())})" if choices else question
    # What was put to the person is usually the step before, which the next step still needs.
    earlier = scope.previous.text if scope.previous and "{previous_response}" not in template else ""
    asked, attempt = offer, 1
    while True:
        answer = scope.ask(asked, key=f"answer {attempt}").strip()
        status = choices.get(answer.casefold()) or choices.get(answer.rstrip(".!").casefold(), "answered")
        result = StepResult(scope.step.name, status, paragraphs(f"Question: {question}\nAnswer: {answer}", earlier))
        if scope.route(result):
            return result
        asked, attempt = f"'{answer}' is not one of the choices. {offer}", attempt + 1
