"""Many tasks, unattended. These names are for programs that fill and run a queue, and plugins that run it elsewhere."""

from typing import TYPE_CHECKING

from stretto import lazy_names

if TYPE_CHECKING:
    from stretto_queue.editing import Item, add, put_back, remove
    from stretto_queue.owners import CLUSTER
    from stretto_queue.performing import ON_BRANCH, Ledger, Performer, start_of, tip
    from stretto_queue.rules import Night, Task, ready
    from stretto_queue.store import Queue
    from stretto_queue.working import Shift

__all__ = [
    "CLUSTER", "ON_BRANCH", "Item", "Ledger", "Night", "Performer", "Queue", "Shift", "Task",
    "add", "put_back", "ready", "remove", "start_of", "tip",
]  # fmt: skip
__getattr__ = lazy_names(__name__, __all__, "rules", "owners", "store", "editing", "performing", "working")
