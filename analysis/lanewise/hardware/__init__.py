"""Targets, lane layouts, and the bank and coalescing models."""
