"""Single cells and where they are: dates, numerals, missing values and Unicode forms."""
