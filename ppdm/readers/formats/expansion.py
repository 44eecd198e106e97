"""Keep a small file from taking gigabytes: what it may unpack to grows with its size on disk."""

from ppdm.common.basics import limits
from ppdm.common.basics.errors import InputError

_REMEDY = "Export fewer rows or columns, or give the table as a CSV file that is not compressed."


def cell_limit(stored_bytes: int) -> int:
    return max(limits.CELLS_IN_ANY_FILE, limits.MAX_CELLS_PER_STORED_BYTE * stored_bytes)


def check_cells(cells: int, stored_bytes: int) -> None:
    if cells > cell_limit(stored_bytes):
        raise InputError(
            f"It unpacks to over {limits.CELLS_IN_ANY_FILE:,} cells, and to more than the limit "
            f"of {limits.MAX_CELLS_PER_STORED_BYTE} for each byte on disk. {_REMEDY}"
        )


def check_unpacked(unpacked_bytes: int, stored_bytes: int) -> None:
    if unpacked_bytes > max(limits.BYTES_IN_ANY_FILE, limits.MAX_EXPANSION * stored_bytes):
        raise InputError(
            f"It unpacks to over {limits.BYTES_IN_ANY_FILE // 2**20} MiB, and to more than the "
            f"limit of {limits.MAX_EXPANSION} times its size on disk. {_REMEDY}"
        )
