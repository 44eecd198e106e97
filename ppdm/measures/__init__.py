"""What a table risks and what it keeps: linkage, disclosure, utility and anonymity."""
