"""evaluate."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from recsvc.cli.file_flags import PurchaseFlags
from recsvc.cli.output import AsJson, note, print_json, print_table, progress_bar, say
from recsvc.cli.target import Store, open_store
from recsvc.errors import FailedPrecondition, InvalidArgument
from recsvc.evaluation.results import Evaluation


def evaluate(
    *,
    store: Store,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Purchases to predict, in place of holding some out.")
    ] = None,
    k: Annotated[int, typer.Option("-k", "--k", min=1, metavar="N", help="The length of each list.")] = 20,
    holdout: Annotated[float, typer.Option(help="The share of each user's latest items to hide.")] = 0.2,
    max_users: Annotated[int | None, typer.Option(min=1, metavar="N", help="Judge only a sample of users.")] = None,
    allow_repeats: Annotated[bool, typer.Option("--allow-repeats", help="Count items bought again.")] = False,
    jobs: Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes; by default one per core.")] = None,
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Also write a page with plots.")] = None,
    as_json: AsJson = False,
    flags: PurchaseFlags,
) -> None:
    """Measure how well recommendations predict purchases, beside recommending what is popular. Changes nothing.

    Example: recsvc evaluate --report report.html --store shop
    """
    from recsvc.evaluation import run
    from recsvc.evaluation.report_search import measure_search
    from recsvc.files.purchases import read_purchases

    render = _renderer(report) if report else None
    with open_store(store) as db, progress_bar("Evaluating") as progress:
        result = None
        # A store of documents alone still has a search to report on.
        if db.status().users.count or test or not report:
            held_out = read_purchases([test], flags.options(), progress).batch if test else None
            result = run.evaluate(
                store,
                held_out,
                k=k,
                holdout=holdout,
                max_users=max_users,
                allow_repeats=allow_repeats,
                jobs=jobs,
                progress=progress,
            )
        if report and render:
            progress("Measuring search", 0, 0)
            report.write_text(render(db, store.absolute().name, result, measure_search(db)), "utf-8", "replace")
    if as_json:
        print_json(result)
    elif result:
        _print_evaluation(result)
    if report:
        note(f"Wrote {report}.")


def _renderer(report: Path) -> Callable[..., str]:
    """What would stop the report is found out before the long work."""
    if report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir():
        raise InvalidArgument(f"--report needs a name that ends in .html, in a folder that exists, not {report}")
    try:
        from recsvc.evaluation.report import render_report
    except ImportError as error:
        raise FailedPrecondition(
            f'--report needs the report extra ({error}): run pip install ".[report]" in recsvc\'s source folder'
        ) from error
    return render_report


def _print_evaluation(result: Evaluation) -> None:
    say(f"{result.held_out:,} held-out purchases by {result.users:,} users.")
    header = ("", f"Recall@{result.k}", f"NDCG@{result.k}", "hit rate", "coverage")
    qualities = {"recsvc": result.recommender, "most popular": result.popularity}
    rows = [(name, *(f"{value:.4f}" for value in asdict(quality).values())) for name, quality in qualities.items()]
    print_table(header, rows, right=header[1:])
