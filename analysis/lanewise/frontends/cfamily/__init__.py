"""Lowers the syntax tree of a C-like language to the IR. What differs between languages is in a `Language`.

The modules here walk the syntax. Where that is recursive, they call back up through the `Lowering` that they are given.
What they do with values is in `values`, which lies below them all.
"""
