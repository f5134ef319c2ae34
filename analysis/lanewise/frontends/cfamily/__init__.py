"""Lowers the syntax tree of a C-like language to the IR. What differs between languages is in a `Language`."""
