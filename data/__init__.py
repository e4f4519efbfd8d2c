"""Drawings that ship with toonfit."""
