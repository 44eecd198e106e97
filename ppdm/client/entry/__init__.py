"""How a party enters a study: which table, columns and people it brings."""
