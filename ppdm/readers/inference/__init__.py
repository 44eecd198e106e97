"""Whether a column holds numbers, dates or categories, judged from all of its cells."""
