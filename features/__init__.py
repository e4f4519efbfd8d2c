"""Pixels to feature maps. Knows nothing of models."""
