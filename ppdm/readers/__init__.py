"""The one reader of tables, which serves every command."""

from ppdm.readers.loading import column_names, load_dataset, read_table

__all__ = ["column_names", "load_dataset", "read_table"]
