"""Score a plain table with a saved model."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ppdm.api.model_file import read_model, refuse_overwriting
from ppdm.api.model_inputs import read_inputs, sources_of
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location, locate
from ppdm.common.basics.names import match_column
from ppdm.common.data.frames import predictions_frame, write_csv
from ppdm.common.model.options import ReaderOptions
from ppdm.common.model.tree import Tree
from ppdm.readers import column_names, id_column
from ppdm.readers.formats.file_types import open_source


def predict_file(
    model: Path, file: Location, out: Path, *, reader: ReaderOptions, id: str | None = None
) -> int:
    """Write each row's ID, class and probabilities to `out`, and give the number of rows.

    Without `id`, a column named "id" that the model does not use is taken for one, or else a
    database table's primary key.
    """
    saved = read_model(model)
    refuse_overwriting(out, model, file)
    names = column_names(file, reader)
    sources = sources_of(saved, names, str(file))
    id_name = _id_column(id, names, sources.values()) or _key(file, reader, sources.values())
    table, dataset = read_inputs(saved, file, sources, reader, id_name)
    if isinstance(saved, Tree):
        shares, weights = saved.node_probabilities(), saved.class_weights
        by_node = predictions_frame(saved.algorithm, saved.classes, shares, weights)
        frame = by_node.iloc[saved.leaf_of(table)].reset_index(drop=True)
    else:
        frame = predictions_frame(saved.algorithm, saved.classes, saved.probabilities(table))
    if id_name is not None and dataset.ids is not None:
        frame.insert(0, id_name, dataset.ids.to_pandas(), allow_duplicates=True)
    with suppress(OSError):  # The write says what is wrong with the place.
        out.touch(mode=0o600)  # It holds IDs.
        if out.is_file():
            out.chmod(0o600)
    write_csv(frame, out)
    return dataset.rows


def _id_column(wanted: str | None, names: Collection[str], used: Collection[str]) -> str | None:
    if wanted is None:
        return id_column(None, [name for name in names if name not in used])
    name = match_column(wanted, names)
    if name in used:
        raise InputError(f"The model reads {name!r}, so it is no ID. Give another --id.")
    return name


def _key(file: Location, reader: ReaderOptions, used: Collection[str]) -> str | None:
    """A file's predictions stand in its order. A database has none, so they need its key."""
    source = open_source(locate(file), reader)
    if not hasattr(source, "primary_key") or reader.summaries:  # --per-person asks for its ID.
        return None
    if (key := source.primary_key()) is None or key in used:
        raise InputError(
            "A database gives its rows in no fixed order, and these have no primary key of one "
            "column. Name the column that identifies them with --id."
        )
    return str(key)
