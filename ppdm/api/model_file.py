"""Open a study's model-NAME.json for use on a plain table."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ppdm.common.basics import limits
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location, file_of, without_password
from ppdm.common.basics.names import quoted
from ppdm.common.model.bands import Bands
from ppdm.common.model.scorecard import Scorecard
from ppdm.common.model.tree import Feature, Tree

Saved = Tree | Scorecard


def read_model(model: Path) -> Saved:
    try:
        with model.open("rb") as file:
            data = file.read(limits.MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        shown = without_password(str(model))
        raise InputError(f"Cannot read {shown}: {error.strerror}. Check the path.") from None
    if len(data) > limits.MAX_DOCUMENT_BYTES:
        raise InputError(f"{model} is too large to be a model. Give a study's model-NAME.json.")
    data = data.removeprefix(b"\xef\xbb\xbf")
    kind: type[Saved] = Tree
    with suppress(ValueError, TypeError, RecursionError):  # Reading it says what is wrong.
        kind = Scorecard if "cards" in json.loads(data) else Tree
    try:
        saved: Saved = parse_document(kind, data, str(model))
    except InputError as error:
        raise InputError(f"{error} A model is a study's model-NAME.json.") from None
    if len({feature.name for feature in features_of(saved)}) < len(features_of(saved)):
        raise InputError(f"{model} is not valid: it lists a column twice.")
    _require_real_units(saved, model)
    return saved


def features_of(saved: Saved) -> Sequence[Feature | Bands]:
    return saved.features if isinstance(saved, Tree) else list(saved.columns.values())


def without_units(saved: Saved) -> list[Feature | Bands]:
    features = features_of(saved)
    return [f for f in features if (f.is_hidden if isinstance(f, Bands) else f.units != "real")]


def refuse_overwriting(out: Path, *inputs: Location) -> None:
    files = [each for each in map(file_of, inputs) if each is not None]
    if out.exists() and any(path.exists() and out.samefile(path) for path in files):
        raise InputError(f"Writing to {out} would replace an input. Choose another --out.")


def _require_real_units(saved: Saved, model: Path) -> None:
    lacking = without_units(saved)
    if not lacking:
        return
    parties = sorted({feature.party for feature in lacking if feature.party})
    raise InputError(
        f"{model} cannot score a plain table, as it lacks the real units of "
        f"{quoted([feature.name for feature in lacking])}: "
        f"{quoted(parties) or 'their holder'} did not share units (--share-units), or used a "
        "method that blends columns. Use `ppdm-client score`, which needs no shared units, or "
        "train again with units shared."
    )
