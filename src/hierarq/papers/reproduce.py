"""Running one paper's experiments and writing its page."""

from pathlib import Path
from typing import Any

from hierarq.cluster.connection import one_connection
from hierarq.errors import SettingError, check_progress, checked_path, unknown
from hierarq.experiments.compare import compare
from hierarq.papers import bai_russell, bloch, ehq, reward_machines
from hierarq.report.page import Section, write_page
from hierarq.run.threads import Progress

PAPERS: dict[str, Any] = {"ehq": ehq, "bloch": bloch, "reward-machines": reward_machines, "bai-russell": bai_russell}


@one_connection
def reproduce(paper: str, folder: str | Path, progress: Progress | None = None, **options: Any) -> list[Section]:
    """Write `index.html`, the figures and the CSV files into the folder. `options` go to `train`."""
    check_progress(progress)
    if not isinstance(paper, str) or paper not in PAPERS:
        raise SettingError(unknown("paper", paper, PAPERS))
    checked_path("folder", folder).mkdir(parents=True, exist_ok=True)
    experiments, sections = PAPERS[paper].EXPERIMENTS, []
    for done, experiment in enumerate(experiments, 1):
        sections += experiment(lambda *arguments, **keywords: compare(*arguments, **{**keywords, **options}))
        if progress:
            progress(done / len(experiments))
    write_page(Path(folder), PAPERS[paper].TITLE, PAPERS[paper].INTRODUCTION, sections)
    return sections
