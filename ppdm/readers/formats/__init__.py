"""Each file format and database, read into named columns of cells."""
