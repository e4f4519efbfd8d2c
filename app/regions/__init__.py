"""Proposing regions in photos, describing each with a network, and mining those that recur."""

from toonfit.regions.folder import RegionsSummary, write
from toonfit.regions.photo import Regions, propose

__all__ = ["Regions", "RegionsSummary", "propose", "write"]
