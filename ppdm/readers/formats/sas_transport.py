"""Pick one table from a SAS transport file. ReadStat would read the next one's header as rows."""

import re
from io import BytesIO
from pathlib import Path

from ppdm.common.basics.errors import InputError
from ppdm.readers.formats.source import chosen_part

_RECORD = 80
_MEMBER = re.compile(
    rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD!{7}.{32}HEADER RECORD\*{7}DSC.{57}SAS {5}", re.S
)
_NAME_BYTES = {b"ER": 8, b"V8": 32}


def one_member(file: Path | BytesIO, stated: str | None) -> tuple[BytesIO, str, list[str]]:
    """A transport file that holds only that table, the table's name, and any warning."""
    data = file.read_bytes() if isinstance(file, Path) else file.getvalue()
    # The file does not count its rows, so a cut shows only by a last record that is not whole.
    if data[len(data) - len(data) % _RECORD :].strip(b" \r\n\x1a"):
        raise InputError("This SAS transport file is cut short. Copy or export it again.")
    members = [found for found in _MEMBER.finditer(data) if found.start() % _RECORD == 0]
    names = [data[m.end() : m.end() + _NAME_BYTES[m[1]]].decode("latin-1").strip() for m in members]
    chosen = 0 if stated is None else chosen_part("table", stated, names)
    starts = [*(member.start() for member in members), len(data)]
    if len(members) == 1:
        return BytesIO(data), names[0], []
    listed = ", ".join(f"{number} {name!r}" for number, name in enumerate(names[:12], 1))
    warning = (
        f"It holds {len(names)} tables ({listed}), and the first is read. To read another, give "
        "its name or number with --table."
    )
    member = data[: starts[0]] + data[starts[chosen] : starts[chosen + 1]]
    return BytesIO(member), names[chosen], [warning] if stated is None else []
