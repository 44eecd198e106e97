"""The server's folder: its settings, keys, database and each study's files."""
