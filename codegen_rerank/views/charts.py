"""The geometry of the report's line charts. The template draws them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

WIDTH, HEIGHT = 640, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 44, 16, 12, 40

Point = tuple[float, float]


@dataclass(frozen=True)
class Chart:
    lines: dict[str, list[Point]]  # in the drawing's coordinates
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(series: Mapping[str, Sequence[Point]], log_x: bool = False) -> Chart:
    xs, ys = zip(*(point for points in series.values() for point in points))
    warp = math.log if log_x else float
    y_ticks = _round_numbers(min(ys), max(ys), least_step=0.1)
    x_ticks: Sequence[float] = (
        (1, 2, 5, 10, 20, 50, 100) if log_x else _round_numbers(min(xs), max(xs), 1)
    )

    def place_x(x: float) -> float:
        share = (warp(x) - warp(min(xs))) / (warp(max(xs)) - warp(min(xs)) or 1)
        return round(_LEFT + share * (WIDTH - _LEFT - _RIGHT), 1)

    def place_y(y: float) -> float:
        share = (y_ticks[-1] - y) / (y_ticks[-1] - y_ticks[0])
        return round(_TOP + share * (HEIGHT - _TOP - _BOTTOM), 1)

    return Chart(
        {name: [(place_x(x), place_y(y)) for x, y in points] for name, points in series.items()},
        [(place_x(x), f"{x:g}") for x in x_ticks if min(xs) <= x <= max(xs)],
        [(place_y(y), f"{y:g}") for y in y_ticks],
    )


def _round_numbers(low: float, high: float, least_step: float) -> list[float]:
    """Two to eight of them, which span the range."""
    steps = (least_step * factor * 10**power for power in range(9) for factor in (1, 2, 5))
    step = next(step for step in steps if high - low <= 6 * step)
    first = math.floor(low / step)
    return [i * step for i in range(first, max(math.ceil(high / step), first + 1) + 1)]
