"""The stored form of the network that a classifier, a sketch library or a regions folder was made with."""

from msgspec import Struct


class StoredNetwork(Struct):
    name: str
    revision: str
