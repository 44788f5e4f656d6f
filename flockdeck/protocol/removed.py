"""Operations on what is kept of removed worktrees."""

from flockdeck.protocol.operation import Argument, Operation
from flockdeck.protocol.worktrees import SavedWorktree


class WorktreePurge(Operation[SavedWorktree]):
    """Delete what is kept of one removed worktree, for good."""

    op = "worktree.purge"
    #: Or its id, which is needed if several of that branch are kept.
    branch: Argument
