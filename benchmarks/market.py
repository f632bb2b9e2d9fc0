"""A coarse, quick learner bidding against a fine, slow one, and each alone.

python benchmarks/market.py
"""

import dataclasses
import functools

import numpy as np

import hierarq as hq
from hierarq.run.statistics import steps_to_stay


@functools.cache
def offered(task, bidders, names):
    """The hierarchy with each task whose name begins with `names` replaced by a market of these bidders."""
    if task.name.startswith(names):
        kinds = {"coarse": dataclasses.replace(task, name=f"coarse {task.name}", sees=["x", "y"]), "fine": task}
        return hq.Market(f"market for {task.name}", [kinds[kind] for kind in bidders])
    calls = [
        dataclasses.replace(call, child=offered(call.child, bidders, names))
        if isinstance(call.child, hq.Task)
        else call
        for call in task.calls
    ]
    return dataclasses.replace(task, children=calls)


if __name__ == "__main__":
    print("| problem | bidders | steps to a finite value | steps to the optimum | final value |\n|---|---|--:|--:|--:|")
    for name, tasks, steps in (
        ("hofuel", "leave", 100_000),
        ("taxi", "navigate", 500_000),
        ("taxi-fuel", "navigate", 3_000_000),
    ):
        domain, root = hq.problem(name)
        for bidders in (("coarse",), ("fine",), ("coarse", "fine")):
            result = hq.train(domain, offered(root, bidders, tasks), "ehq", steps=steps, seeds=20)
            finite = steps_to_stay(np.isfinite(result.points["value"]), result.points["step"])
            figures = (
                f"{np.median(finite):,.0f} | {np.median(result.steps_to_reach()):,.0f} | {np.median(result.values):.6g}"
            )
            print(f"| {name} | {' and '.join(bidders)} | {figures} |")
