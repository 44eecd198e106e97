"""A checksum over the database's rows, since SQLite notices a broken page but not a changed value.

It is the XOR of the rows' digests, so triggers can keep it current at no cost to speak of.
"""

import hashlib
import sqlite3

# Nothing is decided by the event trail, and it is long.
_LEFT_OUT = ("checksum", "events")


def keep_current(connection: sqlite3.Connection) -> None:
    """For all that this connection writes."""
    connection.create_function("toggled", -1, _toggled, deterministic=True)
    connection.execute("PRAGMA recursive_triggers = ON")  # Or REPLACE would delete unseen.
    changes = {"INSERT": ["NEW"], "UPDATE": ["OLD", "NEW"], "DELETE": ["OLD"]}
    for table, columns in _tables(connection).items():
        for change, rows in changes.items():
            value = "value"
            for row in rows:
                value = f"toggled({value}, '{table}', {', '.join(f'{row}.{c}' for c in columns)})"
            connection.execute(
                f"CREATE TEMP TRIGGER {table}_{change} AFTER {change} ON main.{table} "
                f"BEGIN UPDATE checksum SET value = {value}; END"
            )


def computed(connection: sqlite3.Connection) -> int:
    value = 0
    for table, columns in _tables(connection).items():
        for row in connection.execute(f"SELECT {', '.join(columns)} FROM {table}"):
            value = _toggled(value, table, *row)
    return value


def _toggled(value: int, *row: object) -> int:
    # A trigger sees a whole number in a REAL column as either type.
    plain = [float(cell) if isinstance(cell, int) else cell for cell in row]
    return value ^ int.from_bytes(hashlib.sha256(ascii(plain).encode()).digest()[:7])


def _tables(connection: sqlite3.Connection) -> dict[str, list[str]]:
    names = connection.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'")
    return {
        table: [f'"{column[1]}"' for column in connection.execute(f"PRAGMA table_info({table})")]
        for (table,) in names.fetchall()
        if table not in _LEFT_OUT and not table.startswith("sqlite_")
    }
