"""The geometry of the page's two plots. The template draws them as SVG."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from .outcomes.verification import LayerError

WIDTH, HEIGHT = 560, 230
LEFT, RIGHT, TOP, BOTTOM = 52, 548, 12, 170
#: An error of zero is drawn here.
_SMALLEST = -9
_MOST_LABELS = 16


@dataclass
class Plot:
    #: A position and a text for each mark on the axes.
    x_ticks: list[tuple[float, str]] = field(default_factory=list)
    y_ticks: list[tuple[float, str]] = field(default_factory=list)
    #: For each bar: left, top, width, its tooltip, and whether it is over its tolerance.
    bars: list[tuple[float, float, float, str, bool]] = field(default_factory=list)
    #: The points of each line, by its name.
    lines: dict[str, list[tuple[float, float]]] = field(default_factory=dict)


def _height(value: float, low: float, high: float) -> float:
    return round(BOTTOM - (value - low) / (high - low) * (BOTTOM - TOP), 1)


def _round_unit(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is no less than `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least * (1 - 1e-9))


def error_plot(layers: list[LayerError]) -> Plot | None:
    if not layers:
        return None
    highest = max(-3, math.ceil(math.log10(max(max(layer.error, layer.tolerance) for layer in layers))))

    def height(error: float) -> float:
        return _height(max(math.log10(error or 1e-30), _SMALLEST + 0.08), _SMALLEST, highest)

    plot, width = Plot(), (RIGHT - LEFT) / len(layers)
    plot.y_ticks = [(_height(power, _SMALLEST, highest), f"1e{power}") for power in range(highest, _SMALLEST - 1, -2)]
    plot.lines["tolerance"] = []
    for number, layer in enumerate(layers):
        left, is_over = LEFT + number * width, layer.error > layer.tolerance
        tip = f"{layer.name} ({layer.kind}): {layer.error:.1e}"
        plot.bars.append((round(left + 0.15 * width, 2), height(layer.error), round(0.7 * width, 2), tip, is_over))
        plot.lines["tolerance"] += [(round(x, 1), height(layer.tolerance)) for x in (left, left + width)]
        if number % math.ceil(len(layers) / _MOST_LABELS) == 0:
            name = layer.name if len(layer.name) <= 14 else "…" + layer.name[-13:]
            plot.x_ticks.append((round(left + width / 2, 1), name))
    return plot


def loss_plot(losses: dict[str, list[float]]) -> Plot | None:
    values = [value for curve in losses.values() for value in curve if math.isfinite(value)]
    if not values:
        return None
    count = max(2, len(losses["port"]) or len(losses["original"]))
    values = [value for curve in losses.values() for value in curve[:count] if math.isfinite(value)] or values
    spread = max(max(values) - min(values), 1e-3 * abs(values[0]), 1e-30) if any(values) else 1.0
    unit = _round_unit(spread / 5)
    first = math.floor(min(values) / unit)
    last = max(math.ceil(max(values) / unit), first + 1)
    low, high = first * unit, last * unit

    def left(step: int) -> float:
        return round(LEFT + 10 + step / (count - 1) * (RIGHT - LEFT - 20), 1)

    every = max(1, round(_round_unit(count / 10)))
    plot = Plot(x_ticks=[(left(step - 1), str(step)) for step in range(every, count + 1, every)])
    plot.y_ticks = [(_height(tick, first, last), f"{tick * unit:.10g}") for tick in range(first, last + 1)]
    for name, curve in losses.items():
        points = enumerate(curve[:count])
        plot.lines[name] = [(left(step), _height(value, low, high)) for step, value in points if math.isfinite(value)]
    return plot
