"""Internal. The ppdm command: every party in one process, for trials and research."""
