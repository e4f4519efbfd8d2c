"""Proposing regions in photos, describing each with a network, and mining those that recur."""

from toonfit.regions.folder import Summary, write
from toonfit.regions.photo import Regions, propose

__all__ = ["Regions", "Summary", "propose", "write"]
