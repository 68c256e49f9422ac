"""Plots of recall against speed."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

# A plot's title, then each line's label, then its x and y values.
Plots = dict[str, dict[str, tuple[Sequence[float], Sequence[float]]]]


def plot_recall_curves(plots: Plots, path: Path, least_recall: float = 0.8) -> None:
    columns = min(len(plots), 2)
    rows = -(-len(plots) // columns)
    figure = Figure(figsize=(5.5 * columns, 4 * rows), layout="constrained")
    for place, (title, lines) in enumerate(plots.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        for label, (recalls, rates) in lines.items():
            axes.plot(recalls, rates, marker=".", label=label)
        axes.set(title=title, xlabel="recall@10", ylabel="queries per second", yscale="log", xlim=(least_recall, 1))
        axes.grid(alpha=0.3, which="both")
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=100)
