"""Watching one episode, in the terminal or as a GIF, with the call stack."""

import io
import itertools
import random
import textwrap
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image
from rich.console import Console
from rich.live import Live
from rich.text import Text

from hierarq.describe.actions import name_of
from hierarq.describe.domain import Domain
from hierarq.describe.variables import State
from hierarq.errors import checked_path, whole_number
from hierarq.exact.policy import Policy, policy_on
from hierarq.report.figures import Picture, colour, styled
from hierarq.report.grid import Grid, find_grid
from hierarq.tables.explore import stationary_model_of


class Step(NamedTuple):
    state: State
    stack: list[str]
    action: Any
    reward: float
    duration: float
    trace: Sequence[str] = ()  # under programs: the choices that led to the action, and their lines


def _caption(step: Step) -> str:
    took = f", in {step.duration:g}" * (step.duration != 1)
    trace = f" [{'; '.join(step.trace)}]" * bool(step.trace)
    return f"{step.state!r}: {' > '.join([*step.stack, name_of(step.action)])} ({step.reward:+g}{took}){trace}"


@dataclass(frozen=True, repr=False)
class Episode:
    steps: list[Step]
    last: State
    terminated: bool  # if not, it was cut short
    total: float  # discounted
    grid: Grid | None

    def captions(self) -> list[tuple[State, str]]:
        shown = [(step.state, f"{number}. {_caption(step)}") for number, step in enumerate(self.steps, 1)]
        end = f"{'Ended' if self.terminated else 'Cut short'} after {len(self.steps)} steps, with {self.total:g}."
        return [*shown, (self.last, end)]

    def play(self, delay: float = 0.4) -> None:
        """Print each step. A terminal also shows the grid, if there is one, as it goes."""
        console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
        with Live(console=console, auto_refresh=False, transient=True) as picture:
            for state, caption in self.captions():
                console.print(caption)
                if console.is_terminal:
                    picture.update(Text(self.grid.text(state) if self.grid else ""), refresh=True)
                    time.sleep(delay)

    @styled
    def gif(self, path: Any, delay: float = 0.4) -> None:
        figure, frames = Picture(5.5, 5 if self.grid else 1.5, layout=None), []
        figure.set_dpi(80)
        text = figure.text(0.03, 0.97, "", va="top")
        if self.grid:
            self.grid.draw(axes := figure.add_axes((0.1, 0.1, 0.8, 0.68)))
            [trail], [dot] = (axes.plot([], [], style, color=colour(0), markersize=14) for style in (":", "o"))
        for time_step, (state, caption) in enumerate(captions := self.captions(), 1):
            text.set_text("\n".join(textwrap.fill(line, 66) for line in caption.replace("): ", ")\n", 1).splitlines()))
            if self.grid:
                trail.set_data(*zip(*(self.grid.cell(passed) for passed, _ in captions[:time_step]), strict=True))
                dot.set_data(*zip(self.grid.cell(state), strict=True))
            frames.append(Image.open(io.BytesIO(figure._repr_png_())).convert("RGB").quantize())
        frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=1000 * delay, loop=0)

    def __repr__(self) -> str:
        return "\n".join(caption for _, caption in self.captions())


def watch(
    domain: Domain,
    policy: Policy,
    gif: str | Path | None = None,
    seed: int = 0,
    time_limit: int = 200,
    axes: Sequence[str] | None = None,
) -> Episode:
    """Run an agent or an optimum for one episode, and write it as a GIF if a path is given.

    axes: the two variables to draw as a grid, if they are not found.
    """
    policy = policy_on(domain, policy, "watch")
    grid, draw = find_grid(stationary_model_of(domain), axes), random.Random(whole_number("seed", seed, least=0))
    [state], steps, over = draw.choices(list(domain.starts), list(domain.starts.values())), list[Step](), False
    policy.reset()
    while not over and len(steps) < whole_number("time_limit", time_limit):
        outcomes = list(domain.step(state, action := policy.act(state)))
        [(_, after, reward, over, *duration)] = draw.choices(outcomes, [outcome[0] for outcome in outcomes])
        steps.append(Step(state, policy.stack, action, float(reward), float(*duration or [1]), policy.trace))
        state, over = state if over and after is None else after, over or len(steps) == domain.horizon
    began = itertools.accumulate((step.duration for step in steps), initial=0.0)
    total = sum(domain.gamma**time * step.reward for time, step in zip(began, steps, strict=False))
    episode = Episode(steps, state, bool(over), total, grid)
    if gif is not None:
        episode.gif(checked_path("gif", gif))
    return episode
