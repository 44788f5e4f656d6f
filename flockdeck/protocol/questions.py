"""Operations on what waits for the user."""

from typing import Literal

from pydantic import Field

from flockdeck.protocol.operation import Argument, Model, Operation

#: Leave to do something; an answer; what to do about a stop; or a choice that holds no work up.
Kind = Literal["permission", "question", "blocked", "setup"]


class Option(Model):
    number: int
    label: str


class Question(Model):
    id: str
    kind: Kind
    project: str
    pane: str | None
    #: Who asks.
    name: str
    summary: str
    text: str
    #: None if they cannot be read; it has to be answered in its pane.
    options: list[Option]
    since: float
    #: The other machine that it is on, and the run that asks.
    machine: str | None = None
    run: str | None = None


class Answered(Model):
    question: Question
    option: Option


class QuestionList(Operation[list[Question]]):
    """List all that waits for the user."""

    op = "question.list"
    open_to_agents = repeatable = True


class QuestionAnswer(Operation[Answered]):
    op = "question.answer"
    question: str
    #: A number, or a label or the start of one.
    option: str = Field(min_length=1, max_length=1000)
    #: What to say after choosing it.
    text: Argument = ""


class PaneAnswer(Operation[Answered]):
    """Answer whatever the pane asks now."""

    op = "pane.answer"
    open_to_agents = True
    pane: str
    option: str = Field(min_length=1, max_length=1000)
    text: Argument = ""
    #: The question's id, or words that it has to hold.
    expect: str | None = Field(default=None, min_length=1)


class DeckNotify(Operation[None]):
    """Send the user a notification."""

    op = "deck.notify"
    open_to_agents = True
    text: str = Field(min_length=1, max_length=2000)
