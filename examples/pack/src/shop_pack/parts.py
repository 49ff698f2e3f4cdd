from collections.abc import Callable

from gatewright.api import Context, Event, EventHook, Grade, ScoredCase, ScoredTrial


def brief(trial: ScoredTrial, case: ScoredCase, max_words: int = 20) -> Grade:
    words = len(trial.output.split())
    return Grade.of(words <= max_words, f"{words} words, and at most {max_words} are allowed")


def faq(answers: dict[str, str]) -> Callable[[str, Context], str]:
    """An agent that looks up each word of the question."""

    def answer(question: str, context: Context) -> str:
        for word in question.casefold().strip("?").split():
            context.emit("tool", "look_up", arguments={"word": word})
            if word in answers:
                return answers[word]
        return "Please write to us."

    return answer


class StepLimit:
    """Halts a trial that takes too many steps."""

    def __init__(self, most: int) -> None:
        self.left = most

    def wrap_hook(self, hook: EventHook) -> EventHook:
        def counted(event: Event) -> None:
            self.left -= 1
            if self.left < 0:
                raise RuntimeError("too many steps")
            hook(event)

        return counted
