"""An evaluation as one self-contained HTML page. Needs the `report` extra."""

from datetime import UTC, datetime
from importlib.resources import files
from typing import Final

import jinja2

from recsvc.evaluation import report_plots
from recsvc.evaluation.report_search import SearchCurve
from recsvc.evaluation.results import Evaluation
from recsvc.model.database import Database

_LABEL_LENGTH: Final = 60


def render_report(db: Database, store_name: str, evaluation: Evaluation | None, curve: SearchCurve | None) -> str:
    """Users appear without their ids, since a report gets passed around."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["thousands"] = "{:,.0f}".format
    environment.filters["share"] = "{:.1%}".format
    template = environment.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        store_name=store_name,
        now=datetime.now(UTC),
        status=db.status(),
        evaluation=evaluation,
        curve=curve,
        plots=report_plots,
        labels=_labels(db, evaluation) if evaluation else {},
    )


def _labels(db: Database, evaluation: Evaluation) -> dict[str, str]:
    """The start of each sample item's text."""
    ids = {id for example in evaluation.examples for id in (*example.history, *example.hits.ids)}
    documents = db.get_documents(sorted(ids), with_vectors=False)
    lines = {document.id: " ".join(document.text.split()) for document in documents if document.text}
    return {id: line if len(line) <= _LABEL_LENGTH else f"{line[:_LABEL_LENGTH]}…" for id, line in lines.items()}
