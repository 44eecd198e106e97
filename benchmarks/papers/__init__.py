"""The experiments of the five papers, as grids for `ppdm compare`."""
