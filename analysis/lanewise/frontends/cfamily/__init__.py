"""Lowers the syntax tree of a C-like language to the IR. What differs between languages is in a `Language`.

Syntax is recursive, so the modules import each other whole and call across only at run time.
"""
