"""Tables, and the disguises on their columns."""
