"""Predictions on true values, for a batch or for a study's people without a label."""
