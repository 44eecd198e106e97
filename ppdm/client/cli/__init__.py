"""The commands of ppdm-client, and what they show and ask."""
