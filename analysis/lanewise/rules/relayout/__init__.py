"""Mends bank conflicts by moving an array's elements: padding its rows, or swizzling them."""
