"""Hands a kernel, or one of its launches, to the rules."""
