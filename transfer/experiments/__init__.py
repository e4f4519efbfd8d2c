"""Metrics and learning-curve experiments."""
