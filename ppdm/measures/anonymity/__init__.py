"""k-anonymity, l-diversity and t-closeness, counted on a table as it stands."""
