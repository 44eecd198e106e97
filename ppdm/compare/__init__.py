"""`ppdm compare`: datasets × methods × selections × classifiers, cross-validated. See run.py."""
