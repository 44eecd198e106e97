"""Who is in a study, from the parties' tokens."""
