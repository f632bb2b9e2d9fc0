"""Draws the docs' pictures, but for those of `options.py`, and prints the papers' tables.

python benchmarks/pictures.py
"""

import tempfile
from pathlib import Path

import hierarq as hq

FOLDER = Path(__file__).parents[1] / "docs" / "img"
FROM_THE_PAPERS = {"ehq": ("hofuel", "subsidies", "fares-taxi"), "bloch": ("informed-finite",)}


def pictures():
    domain, root = hq.problem("hofuel")
    yield "hofuel", hq.plot(runs := hq.compare(domain, root), title="hofuel")
    start = next(iter(domain.starts))
    yield "policy", hq.draw_policy(domain, runs.results["ehq"].agent(), start._replace(fuel=1), "leave left room")
    leave, finish = root.children
    bidders = [
        hq.Task(name, leave.children, leave.until, sees) for name, sees in (("coarse", ["x", "y"]), ("fine", None))
    ]
    market = hq.Task("root", [hq.Market("leave", bidders, "second-price"), finish])
    yield "ledger", hq.plot_ledger(hq.train(domain, market, "ehq"))
    taxi = hq.problem("taxi-fuel")
    yield "discovered", hq.draw_hierarchy(hq.discover(taxi[0]))
    learners = {"scout": {}, "scout, flatten=True": {"learner": "scout", "flatten": True}, "q": {}}
    yield "flattening", hq.plot(hq.compare(*taxi, learners, steps=500_000, seeds=10))
    for paper, names in FROM_THE_PAPERS.items():
        with tempfile.TemporaryDirectory() as folder:
            sections = hq.reproduce(paper, folder)
        for section in sections:
            print(section.title, section.table.to_csv(index=False), *section.notes, sep="\n")
        yield from ((f"{paper}-{each.name}", each.figure) for each in sections if each.name in names)


if __name__ == "__main__":
    for name, picture in pictures():
        picture.savefig(FOLDER / f"{name}.png", dpi=80)
