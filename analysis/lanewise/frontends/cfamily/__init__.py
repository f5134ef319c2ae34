"""Lowers the syntax tree of a C-like language to the IR. What differs between languages is in a `Language`.

The modules here walk the syntax. That is recursive, so they import each other whole and call across only at run time.
What they do with values is in `values`, which lies below them all.
"""
