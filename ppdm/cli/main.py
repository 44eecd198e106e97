"""ppdm. Each command imports what it needs when it runs, so that --help is quick."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location, locate, without_password
from ppdm.terminal import running
from ppdm.terminal.flags import (
    AsJson,
    Flags,
    MaxRisk,
    OutFolder,
    PartyFlags,
    ReaderFlags,
    Text,
    Texts,
    argument,
    flag,
    switch,
    table_argument,
    with_groups,
)
from ppdm.terminal.running import say

if TYPE_CHECKING:
    from ppdm.common.model.results import Results

app = running.application("Try privacy-preserving data mining with every party in one process.")

File = Annotated[Any, table_argument("FILE", "A table: a file, or a database's URL.")]
Id = Annotated[Text, flag("COL", "The column of people's IDs.", "--id")]
Seed = Annotated[int | None, flag("N", "Fix all that is random, so that the figures repeat.")]


_LISTS = {"odds_ratios", "predictors", "describe", "survival_curves", "hazard_ratios", "linear"}
_LISTS |= {"match_on", "optional_parties"}


@dataclass
class StudyFlags(Flags):
    max_joint_risk: Annotated[
        float | None, flag("R", "The merged table's ceiling. Default: 0.09. 1 is none.")
    ] = None
    selection: Annotated[Text, flag("NAME", "How features are chosen. Default: correlation.")] = (
        None
    )
    selection_threshold: Annotated[Text, flag("CUT", "auto (the default), mean or a number.")] = (
        None
    )
    classifiers: Annotated[
        Texts, flag("NAMES", "With commas, or none. Default: scorecard,cart,c45.")
    ] = None
    tables: Annotated[Texts, flag("A,B", "Cross two columns, each as PARTY.COL. Repeats.")] = None
    odds_ratios: Annotated[Texts, flag("COLS", "Each as PARTY.COL, with commas or repeated.")] = (
        None
    )
    epsilon: Annotated[float | None, flag("E", "For all noisy counts. Default: 4.")] = None
    event: Annotated[Text, flag("CLASS", "The class that risks and ratios are about.")] = None
    predictors: Annotated[Texts, flag("COLS", "The only columns that models may use.")] = None
    describe: Annotated[Texts, flag("COLS", "The columns of Table 1.")] = None
    time: Annotated[Text, flag("COL", "The label holder's column of follow-up time.")] = None
    survival_curves: Annotated[Texts, flag("COLS", "A curve for each band of these.")] = None
    hazard_ratios: Annotated[Texts, flag("COLS", "Each as PARTY.COL.")] = None
    linear: Annotated[Texts, flag("COLS", "In ratios, one per unit in place of one per band.")] = (
        None
    )
    label_bands: Annotated[
        Text, flag("N", "A numeric label's number of bands, or its cut points: 0,500 or [500].")
    ] = None
    class_weight: Annotated[Text, flag("KIND", "none (the default) or balanced.")] = None
    test_share: Annotated[float | None, flag("SHARE", "Rows kept for testing. Default: 0.3.")] = (
        None
    )
    id_matching: Annotated[
        Text, flag("KIND", "exact (the default), number, casefold or digits.")
    ] = None
    match_on: Annotated[Texts, flag("FIELDS", "Match on these, in place of a shared ID.")] = None
    optional_parties: Annotated[Texts, flag("NAMES", "Keep the people whom these lack.")] = None
    min_leaf: Annotated[int | None, flag("N", "The fewest people that a rule rests on.")] = None
    purpose: Annotated[Text, flag("TEXT", "What the study is for, shown to each party.")] = None
    deadline: Annotated[Text, flag("TIME", "Fail the study if it is not done by then.")] = None

    study_file: Annotated[
        Path | None, flag("FILE.toml", "A study file, for any of its keys.", "--study")
    ] = None

    def keys(self) -> dict[str, Any]:
        keys = self.given()
        if self.classifiers:
            names = ",".join(self.classifiers).replace(",", " ").split()
            keys["classifiers"] = [] if names in (["none"], ["[]"]) else names
        if self.label_bands and not self.label_bands.strip().isdecimal():
            keys["label_bands"] = self.label_bands.strip("[] ").replace(",", " ").split()
        if self.tables:
            keys["tables"] = list(map(_columns_in, self.tables))
        for key in keys.keys() & _LISTS:
            keys[key] = [name for each in keys[key] for name in _columns_in(each)]
        if path := keys.pop("study_file", None):
            from ppdm.common.basics.files import read_toml

            keys = read_toml(path) | keys
        return keys


def _columns_in(listed: str) -> list[str]:
    """As a line of CSV, so that a name with a comma can be quoted."""
    return [name.strip() for name in next(csv.reader([listed], skipinitialspace=True), [])]


def main() -> None:
    running.run(app)


def _show(results: "Results", out: Path) -> None:
    from ppdm.terminal.summary import show_results

    show_results(results, running.console())
    say(f"\nThe report is in {out / 'report.html'}, and each party's own in {out / 'parties'}.")


@app.command()
def demo(
    out: Annotated[Path, flag("DIR", "Default: ppdm-demo.", "--out")] = Path("ppdm-demo"),
) -> None:
    """Run a three-party study on bundled breast cancer data."""
    from ppdm.cli.demo import ABOUT, run_demo

    say(ABOUT)
    _show(run_demo(out), out)


@app.command()
@with_groups
def simulate(
    *,
    file: Annotated[Any, table_argument("[FILE]", "One table, to split among the parties.")] = None,
    label: Annotated[Text, flag("COL", "The column to predict.")] = None,
    out: OutFolder,
    parties: Annotated[int | None, flag("N", "How many share FILE. Default: 3.")] = None,
    party: Annotated[Texts, flag("NAME=FILE", "A party and its table. Repeats.")] = None,
    seed: Seed = None,
    no_baseline: Annotated[bool, switch("--no-baseline", "Skip the unsanitized models.")] = False,
    study: StudyFlags,
    chosen: PartyFlags,
    reader: ReaderFlags,
) -> None:
    """Run a whole study, with the real client and server, over mutual TLS on loopback."""
    from ppdm.api import simulation, vertical_split
    from ppdm.readers.people.roles import DEFAULT_ID
    from ppdm.sanitizers.registry import sanitizer_for

    if (file is None) == (not party) or (party and parties is not None):
        raise InputError("Give either one FILE to split, or --party NAME=FILE for each party.")
    options, files = chosen.options(reader), _party_files(party or [])
    sanitizer_for(options.method, options.settings)
    parties = 3 if parties is None else parties
    numbered = [f"party{i + 1}" for i in range(min(max(parties, 1), limits.MAX_PARTIES))]
    keys = study.keys()
    if not isinstance(label := label or keys.get("label"), str):
        raise InputError("Name the column to predict with --label.")
    config = simulation.config_for(list(files) or numbered, label, keys, options)
    is_numeric = config.label_bands is not None
    if file is not None:
        datasets = vertical_split.read_and_split(
            file, label, parties, options, config.match_on, numeric_label=is_numeric
        )
    else:
        with_id = options.replace(id=options.id or DEFAULT_ID)
        datasets = vertical_split.read_each(
            files, label, with_id, config.match_on, numeric_label=is_numeric
        )
    if file is not None:
        config = config.replace(parties=tuple(datasets))
    _show(
        simulation.run(datasets, config, options, seed=seed, baseline=not no_baseline, out=out), out
    )


def _party_files(pairs: list[str]) -> dict[str, Location]:
    files = {}
    for pair in pairs:
        name, _, path = pair.partition("=")
        if not path or name in files or without_password(f"{name}=") != f"{name}=":
            shown = without_password(pair)
            raise InputError(f"--party takes NAME=FILE, with each name once, and got {shown!r}.")
        files[name] = locate(path)
    return files


@app.command()
@with_groups
def anonymize(
    file: File,
    out: Annotated[Path, flag("FILE", "The .csv, .parquet or .xlsx file to write.", "--out")],
    *,
    label: Annotated[Text, flag("COL", "A column of classes that stays true.")] = None,
    seed: Annotated[int | None, flag("N", "Fix the noise. Whoever knows N can undo it.")] = None,
    home: Annotated[
        Path | None, flag("DIR", "The party's folder, with its policy and log.")
    ] = None,
    chosen: PartyFlags,
    reader: ReaderFlags,
) -> None:
    """Sanitize one file: real units, no ID column, rows shuffled. No server is needed."""
    from ppdm.cli.anonymize import anonymize_file, page_path
    from ppdm.client.store.home import home_folder
    from ppdm.terminal.summary import show_preview

    preview = anonymize_file(file, chosen.options(reader), label, out, seed, home_folder(home))
    show_preview(preview, running.console(), with_cells=False)
    say(f"\nWrote {preview.rows:,} rows to {out}, and these figures to {page_path(out)}.")


@app.command("inspect")
@with_groups
def inspect_table(
    file: File,
    *,
    as_json: AsJson = False,
    id: Id = None,
    categorical: Annotated[Texts, flag("COL", "Its numbers are codes. Repeats.")] = None,
    reader: ReaderFlags,
) -> None:
    """Show how a file is read: its form, columns, kinds and missing values."""
    from ppdm.cli.inspection import inspect_file
    from ppdm.cli.inspection_summary import show_inspection
    from ppdm.common.model.options import ColumnRoles

    roles = ColumnRoles(id=id, categorical=tuple(categorical or ()))
    inspection = inspect_file(file, reader.options(), roles)
    if as_json:
        say(inspection.model_dump_json(indent=2, ensure_ascii=True))
    else:
        show_inspection(inspection, running.console())


@app.command()
@with_groups
def compare(
    files: Annotated[list[Any], table_argument("FILE...", "One or more labelled tables.")],
    out: OutFolder,
    *,
    label: Annotated[Text, flag("COL", "The column to predict. Default: the last.")] = None,
    grid: Annotated[Path | None, flag("FILE.toml", "What to compare.")] = None,
    scheduler: Annotated[Text, flag("ADDRESS", "Run on this Dask cluster.")] = None,
    max_risk: MaxRisk = None,
    workers: Annotated[int | None, flag("N", "Processes to use. Default: all cores.")] = None,
    seed: Seed = None,
    reader: ReaderFlags,
) -> None:
    """Compare sanitizers, selectors and classifiers by cross-validation."""
    from ppdm.compare.run import compare as run_comparison
    from ppdm.compare.summary import show_comparison

    comparison = run_comparison(
        files,
        label=label,
        grid=grid,
        scheduler=scheduler,
        reader=reader.options(),
        out=out,
        seed=seed,
        workers=workers,
        max_risk=max_risk,
    )
    show_comparison(comparison, running.console())


@app.command()
@with_groups
def predict(
    model: Annotated[Path, argument("MODEL.json", "A tree from a study's output folder.")],
    file: File,
    out: Annotated[Path, flag("FILE", "The CSV file to write.", "--out")],
    *,
    id: Id = None,
    reader: ReaderFlags,
) -> None:
    """Score a plain table with a saved tree whose parties shared their units."""
    from ppdm.api.prediction import predict_file

    rows = predict_file(model, file, out, reader=reader.options(), id=id)
    say(f"Wrote {rows:,} predictions to {out}.")


@app.command()
def export(
    model: Annotated[Path, argument("MODEL.json", "A tree from a study's output folder.")],
    to: Annotated[str, flag("sql", "The form to write.", "--to")],
    out: Annotated[Path, flag("FILE", "The file to write.", "--out")],
    table: Annotated[str, flag("[SCHEMA.]NAME", "What it reads. Default: people.")] = "people",
    dialect: Annotated[str, flag("sqlite|postgresql", "Default: sqlite.")] = "sqlite",
    id: Annotated[str | None, flag("COL", "Select this column, in place of all.", "--id")] = None,
) -> None:
    """Write a saved tree, whose parties shared their units, as one SELECT."""
    from ppdm.api.sql_export import export_sql
    from ppdm.common.basics.names import quoted, unknown

    if to.lower() != "sql":
        raise unknown("form", to, ["sql"])
    columns = export_sql(model, table, out, dialect.lower(), id)
    say(f"Wrote {out}, for {dialect}. From {table!r}, it reads {quoted(columns) or 'no column'}.")
