"""Open a study's model-NAME.json for use on a plain table."""

from pathlib import Path

from ppdm.common.basics import limits
from ppdm.common.basics.documents import parse_document
from ppdm.common.basics.errors import InputError
from ppdm.common.basics.locations import Location, file_of, without_password
from ppdm.common.basics.names import quoted
from ppdm.common.model.tree import Tree


def read_tree(model: Path) -> Tree:
    try:
        with model.open("rb") as file:
            data = file.read(limits.MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        shown = without_password(str(model))
        raise InputError(f"Cannot read {shown}: {error.strerror}. Check the path.") from None
    if len(data) > limits.MAX_DOCUMENT_BYTES:
        raise InputError(f"{model} is too large to be a model. Give a study's model-NAME.json.")
    try:
        tree = parse_document(Tree, data.removeprefix(b"\xef\xbb\xbf"), str(model))
    except InputError as error:
        raise InputError(f"{error} A model is a study's model-NAME.json.") from None
    if len({feature.name for feature in tree.features}) < len(tree.features):
        raise InputError(f"{model} is not valid: it lists a column twice.")
    _require_real_units(tree, model)
    return tree


def refuse_overwriting(out: Path, *inputs: Location) -> None:
    files = [each for each in map(file_of, inputs) if each is not None]
    if out.exists() and any(path.exists() and out.samefile(path) for path in files):
        raise InputError(f"Writing to {out} would replace an input. Choose another --out.")


def _require_real_units(tree: Tree, model: Path) -> None:
    lacking = [feature for feature in tree.features if feature.units != "real"]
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
