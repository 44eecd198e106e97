"""Principal components under a Gaussian kernel. From Rathi and Rajavat, equations 3 to 6."""

from dataclasses import replace

from ppdm.mining.encoding import Points
from ppdm.mining.examples import Examples, RowLimit, joined
from ppdm.mining.rbf import LANDMARKS, nystroem
from ppdm.mining.selection.projection import Projection, principal_axes, projecting

_EXACT_ROWS = 1_000
_ROWS = RowLimit(20_000)
_APPROXIMATED = f"approximated by Nyström's method with {LANDMARKS} landmarks"


def forecast(rows: int, columns: int) -> str | None:
    approximated = f"will be {_APPROXIMATED}" if rows > _EXACT_ROWS else None
    return joined(approximated, _ROWS.forecast(rows, columns))


def _fit(training: Points, examples: Examples) -> Projection:
    exact = examples.rows <= _EXACT_ROWS
    kernel, to_coordinates = nystroem(training, examples.rows if exact else LANDMARKS)
    centre, axes, words = principal_axes(kernel(training) @ to_coordinates, len(examples.features))
    weights, offset = to_coordinates @ axes, centre @ axes
    return Projection(
        lambda points: kernel(points) @ weights - offset,
        f"{words} under a Gaussian kernel" + ("" if exact else f", {_APPROXIMATED}"),
        working_width=len(weights),
    )


SELECTOR = replace(projecting(_fit, _ROWS), forecast=forecast)
