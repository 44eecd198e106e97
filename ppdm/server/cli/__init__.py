"""The commands of ppdm-server."""
