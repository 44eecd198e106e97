"""The ppdm command."""
