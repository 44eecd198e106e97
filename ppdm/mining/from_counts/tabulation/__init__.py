"""Cross-tables, Table 1, ratios and survival curves, all read off one set of noisy tables."""
