"""The server's log: one JSON object a line, with no personal data."""

import json
import logging
import traceback
from datetime import UTC, datetime
from pathlib import Path

from ppdm.common.basics import progress
from ppdm.server.store.database import log


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {key: value for key, value in getattr(record, "fields", {}).items() if value}
        line = {"time": time, "level": record.levelname.lower(), "event": record.getMessage()}
        return json.dumps(line | fields)


def log_json_lines() -> None:
    """To standard error, in the server and in each of its workers."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    for logger in (log, progress.log):
        logger.handlers = [handler]
        logger.setLevel(logging.INFO)
    logging.captureWarnings(True)  # A library's warning could quote a cell.
    logging.getLogger("py.warnings").disabled = True


def log_bug(error: BaseException, **fields: str) -> None:
    """Its type and place only: an unexpected error's message can quote a cell."""
    frames = traceback.extract_tb(error.__traceback__)
    place = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    log.error("bug", extra={"fields": {**fields, "error": type(error).__name__, "at": place}})


def log_storage_trouble(error: BaseException, **fields: str) -> None:
    reason = getattr(error, "strerror", None) or getattr(error, "sqlite_errorname", "unknown")
    log.error("cannot use the disk", extra={"fields": {**fields, "reason": reason}})
