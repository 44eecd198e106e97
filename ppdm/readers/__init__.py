"""The one reader of tables, which serves every command."""

from ppdm.readers.loading import column_names, load_dataset, read_table
from ppdm.readers.people.roles import id_column

__all__ = ["column_names", "id_column", "load_dataset", "read_table"]
