"""`ppdm compare`: datasets × methods × selections × classifiers, cross-validated."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ppdm.compare.run import compare

__all__ = ["compare"]


def __getattr__(name: str) -> Any:
    # On first use, so that a worker does not import what only the page needs.
    if name == "compare":
        from ppdm.compare.run import compare

        return compare
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
