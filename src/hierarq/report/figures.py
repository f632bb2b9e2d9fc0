"""What all plots share."""

import functools
import io
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.figure import Figure

P = ParamSpec("P")
R = TypeVar("R")

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000", "#999933"]
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a $ in a user's name is only a $
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "font.size": 10,
}


class Picture(Figure):
    """A Matplotlib figure that shows in a notebook without pyplot."""

    def __init__(self, width: float = 8, height: float = 4.5, layout: Any = "constrained") -> None:
        super().__init__(figsize=(width, height), dpi=120, layout=layout)

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    @functools.wraps(draw)
    def in_style(*arguments: P.args, **keywords: P.kwargs) -> R:
        with matplotlib.rc_context(_STYLE):
            return draw(*arguments, **keywords)

    return in_style


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]
