"""Write the files of an output folder."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ppdm.common.basics import progress
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.files import write_atomically
from ppdm.common.model.results import Results
from ppdm.report.coefficients import coefficients_csv
from ppdm.report.count_files import count_file_names, count_files
from ppdm.report.page_contents import preview_page, study_page
from ppdm.report.preview import Preview
from ppdm.report.rulebook import rulebooks_of, rules_text
from ppdm.report.scorecard import points_csv

# A model's name comes from the server or from an old file, and becomes part of a path.
_MODEL_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_POINTS, _TERMS = "scorecard.csv", "logistic.csv"


def write_results(
    out: Path, results: Results, *, reader: str | None = None, own: Preview | None = None
) -> None:
    """`reader` is the party, or None for the operator. The trees are in that reader's units."""
    results = _with_usable_names(results)
    rulebooks = rulebooks_of(results)
    models = {
        _model_file(name): f"{model.model_dump_json(ensure_ascii=True)}\n"
        for name, model in results.models.items()
    }
    files = {
        **models,
        **({_POINTS: points_csv(results.scorecard)} if results.scorecard else {}),
        **({_TERMS: coefficients_csv(terms)} if (terms := results.linear.get("logistic")) else {}),
        **count_files(results.report),
        "rules.txt": rules_text(results.report, rulebooks),
        "timings.json": _json({name: cost.model_dump() for name, cost in results.costs.items()}),
        "report.html": study_page(results, rulebooks, reader, own),
        # Last, so that a script that waits for it finds the rest.
        "report.json": _json(results.report.to_dict()),
    }
    with _writing_to(out):
        for stale in _earlier_files(out) - files.keys():
            (out / stale).unlink(missing_ok=True)
        for name, text in files.items():
            write_atomically(out / name, text.encode())


def write_preview(out: Path, preview: Preview) -> None:
    page = preview_page(preview)
    with _writing_to(out):
        # The page shows real rows.
        write_atomically(out / "report.html", page.encode(), private=True)
        write_atomically(out / "report.json", _json(preview.to_dict()).encode())


def _with_usable_names(results: Results) -> Results:
    trees = {name: tree for name, tree in results.trees.items() if _MODEL_NAME.fullmatch(name)}
    if len(trees) < len(results.trees):
        progress.warn("A tree was left out, as its name cannot name a file. Tell the operator.")
    return results.replace(trees=trees)


def _model_file(name: str) -> str:
    return f"model-{name}.json"


def _earlier_files(out: Path) -> set[str]:
    try:
        earlier = json.loads((out / "report.json").read_bytes())
        names = earlier["models"].keys()
        counted = count_file_names(earlier)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return set()
    models = {_model_file(name) for name in names if _MODEL_NAME.fullmatch(name)}
    return {
        *models,
        *counted,
        *[_POINTS] * ("scorecard" in names),
        *[_TERMS] * ("logistic" in names),
    }


@contextmanager
def _writing_to(out: Path) -> Iterator[None]:
    try:
        out.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        cause = "it is a file" if out.is_file() else error.strerror or "it cannot be written"
        raise InputError(
            f"The report cannot be written to {out}: {cause}. Give another folder in --out."
        ) from None


def _json(document: object) -> str:
    return json.dumps(document, indent=2) + "\n"
