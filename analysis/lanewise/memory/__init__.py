"""Footprints, costs, and which accesses are ordered."""
