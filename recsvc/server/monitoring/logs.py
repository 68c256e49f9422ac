"""One JSON object per line on stderr, from every process."""

import logging
import os
import sys
from typing import Any

import structlog


def configure_logs(level: str, process: str) -> None:
    def add_process(_logger: object, _method: str, event: Any) -> Any:
        return event | {"process": process, "pid": os.getpid()}

    # Tracebacks are plain text, without the local variables that could hold tokens or purchases.
    processors: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", utc=True),
        add_process,
        structlog.processors.format_exc_info,
    ]
    as_json = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*processors, as_json],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # What libraries log or warn of.
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(as_json, foreign_pre_chain=processors))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
