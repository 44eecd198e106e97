"""The report: its figures, and the files and pages made from them."""
