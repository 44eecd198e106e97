"""A party's side of each step in common/protocol/steps.py, a module for each.

Every step that asks queries is taken by `answer`.

A module's `take(due)` gives the study's state after it, or None if it must wait for others.
"""
