"""ppdm-server: membership, storage and the study's steps."""
