"""Stopping a run whose tables outgrow its memory, and saying which `sees` is the cause."""

from hierarq.errors import OutOfRoom
from hierarq.learners.core.memory import Memory
from hierarq.tables.unlisted.layout import UnlistedLayout

_EXAMPLES_COMPARED = 20_000


def refuse_too_large(memory: Memory, layout: UnlistedLayout, most_bytes: float) -> None:
    """The answers that it remembers have a limit of their own."""
    arrays = [*memory.arrays.values(), *(array for name, array in layout.arrays.items() if name != "known")]
    if sum(array.nbytes for array in arrays) <= most_bytes:
        return
    blocks = layout.arrays["blocks"]
    number = int((blocks["keys"] * blocks["width"]).argmax())
    block, examples = layout.store.blocks[number], layout.keys_of(number)["example"]
    states = [layout.states[example] for example in examples[:: 1 + len(examples) // _EXAMPLES_COMPARED].tolist()]
    counts = {reader.name: len(set(reader(states))) for reader in block.view}
    task = layout.call_tree.nodes[block.node].task.name
    cause = f"Task {task!r} has told {len(examples):,} states apart"
    if counts:
        name = max(counts, key=counts.__getitem__)
        cause += f", by {', '.join(counts)}. The variable with the most values is {name!r} ({counts[name]:,} or more)"
    raise OutOfRoom(
        f"a seed's tables have outgrown its share of max_memory, {most_bytes / 1e6:,.0f} MB. {cause}. Narrow that "
        "task's `sees`; or use fewer seeds; or raise max_memory."
    )
