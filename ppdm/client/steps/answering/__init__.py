"""A party's true codes, columns and figures for each kind of query. None leaves as it is."""
