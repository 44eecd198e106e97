"""Who each row is about: IDs, match fields, and a row for each person."""
