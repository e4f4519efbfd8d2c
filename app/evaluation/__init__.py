"""Scoring results against truth, and learning curves."""
