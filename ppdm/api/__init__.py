"""The Python API, and a whole study in one process."""
