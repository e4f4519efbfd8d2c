"""Augmented views, and the templates and prototypes learned from them."""
