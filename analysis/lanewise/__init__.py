"""Runs one workgroup of a GPU kernel on the CPU: text and settings in, plain values out."""
