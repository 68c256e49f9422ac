"""The report's plots, each as an SVG image in a data URL."""

import base64
import io
from collections.abc import Sequence
from typing import Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, StrMethodFormatter

from recsvc.evaluation.report_search import K, SearchCurve
from recsvc.evaluation.results import Evaluation

_OURS: Final = "#1f6fb2"
_BASELINE: Final = "#a3abb5"
_ACCENT: Final = "#d1600f"


def quality(evaluation: Evaluation) -> str:
    axes = _axes()
    ours, baseline = ((q.recall, q.ndcg, q.hit_rate) for q in (evaluation.recommender, evaluation.popularity))
    _paired_bars(axes, [f"{name}@{evaluation.k}" for name in ("Recall", "NDCG", "Hit rate")], ours, baseline)
    return _url(axes)


def by_history_length(evaluation: Evaluation) -> str:
    axes, groups = _axes(), evaluation.by_history_length
    spans = [f"{g.shortest:,}" if g.shortest == g.longest else f"{g.shortest:,}-{g.longest:,}" for g in groups]
    labels = [f"{span}\n({group.users:,})" for span, group in zip(spans, groups, strict=True)]
    _paired_bars(axes, labels, [g.recommender.ndcg for g in groups], [g.popularity.ndcg for g in groups])
    axes.set(xlabel="Items in the user's history (number of users)", ylabel=f"NDCG@{evaluation.k}")
    axes.tick_params(axis="x", labelsize=8)
    return _url(axes)


def coverage(evaluation: Evaluation) -> str:
    axes = _axes(height=1.7)
    shares = [evaluation.popularity.coverage, evaluation.recommender.coverage]
    bars = axes.barh(["Most popular", "recsvc"], shares, color=[_BASELINE, _OURS])
    axes.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3)
    axes.set(xlim=(0, 1.08), xlabel="Share of the items that some list holds")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return _url(axes)


def recall_against_speed(curve: SearchCurve) -> str:
    axes, points = _axes(), curve.by_ef.values()
    label = f"ef from {min(curve.by_ef)} to {max(curve.by_ef)}"
    axes.plot([p.recall for p in points], [p.queries_per_second for p in points], ".-", color=_OURS, label=label)
    axes.plot(curve.default.recall, curve.default.queries_per_second, "*", color=_ACCENT, ms=14, label="Default")
    axes.plot(curve.exact.recall, curve.exact.queries_per_second, "s", color=_BASELINE, label="Exact search")
    axes.set(xlabel=f"Recall@{K}", ylabel="Queries per second", yscale="log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    _legend(axes)
    return _url(axes)


def _axes(height: float = 3.4) -> Axes:
    axes = Figure(figsize=(7.5, height), layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _paired_bars(axes: Axes, labels: Sequence[str], ours: Sequence[float], baseline: Sequence[float]) -> None:
    places = np.arange(len(labels))
    for shift, values, color, name in ((-0.2, ours, _OURS, "recsvc"), (0.2, baseline, _BASELINE, "Most popular")):
        axes.bar_label(axes.bar(places + shift, values, 0.38, color=color, label=name), fmt="%.3f", fontsize=8)
    axes.set_xticks(places, labels)
    axes.set_ylim(bottom=0)
    _legend(axes)


def _legend(axes: Axes) -> None:
    axes.legend(frameon=False, ncols=3, loc="lower left", bbox_to_anchor=(0, 1.02))


def _url(axes: Axes) -> str:
    image = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(image, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
