"""Outline a thing in photos, with the same landmarks on each, from a few drawings of it."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, which keeps the import instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
