"""Internal. ppdm-client: one party's side of a study."""
