"""Devices, as data."""

from msgspec import Struct


class Target(Struct, frozen=True):
    name: str
    subgroup_size: int
