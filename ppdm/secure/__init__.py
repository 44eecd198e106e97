"""Keys, tokens, the masked sum, the count, noise and budgets: all that an auditor must read."""
