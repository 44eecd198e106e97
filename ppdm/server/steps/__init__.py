"""The aggregator's side of each step in common/protocol/steps.py, a module for each."""
