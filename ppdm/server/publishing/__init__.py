"""Publishing the merged table, with every party's consent."""
