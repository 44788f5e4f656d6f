"""Operations on mail between agents."""

from typing import Annotated, Literal

from pydantic import Field

from flockdeck.protocol.operation import Model, Operation, at_most

MAX_TEXT = 8 << 10
MAX_WAIT = 600

Text = Annotated[str, at_most(MAX_TEXT)]
Sender = Literal["agent", "user", "flockdeck"]


class Mail(Model):
    id: int
    #: The pane that it is for, and that pane's name.
    pane: str
    to_name: str
    kind: Sender
    from_pane: str | None
    from_name: str
    from_role: str | None
    time: float
    text: str
    read: bool
    state: Literal["queued", "announced", "read"]
    #: While it is queued: what it waits for.
    reason: str = ""


class MailSend(Operation[list[Mail]]):
    """Send a message to an agent of this project, or to every agent in a role."""

    op = "mail.send"
    open_to_agents = atomic = True
    target: str = Field(max_length=200, description="A pane id, a name, a role, or role:ID.")
    text: Text


class MailPing(Operation[list[Mail]]):
    """Send a message to another project's manager."""

    op = "mail.ping"
    open_to_agents = atomic = True
    project: str = Field(max_length=4096)
    text: Text


class MailList(Operation[list[Mail]]):
    """List your unread messages, the oldest first. This marks none as read."""

    op = "mail.list"
    open_to_agents = repeatable = True
    all: bool = False


class MailWait(Operation[list[Mail]]):
    """Wait for unread messages. The list is empty if none came in time."""

    op = "mail.wait"
    open_to_agents = lasting = repeatable = True
    timeout: float = Field(default=90, ge=0, le=MAX_WAIT)
    after: int = Field(default=0, description="Only those with a higher id.")


class MailRead(Operation[Mail]):
    """Get one of your messages, and mark it as read."""

    op = "mail.read"
    open_to_agents = repeatable = True
    id: int


class MailSent(Operation[list[Mail]]):
    """List the messages that you have sent, with what has become of each."""

    op = "mail.sent"
    open_to_agents = repeatable = True
