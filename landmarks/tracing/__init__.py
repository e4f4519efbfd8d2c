"""Extracting an example's mask and outline from its picture."""
