"""Chooses the inputs that a kernel is run with, and accounts for what the runs covered."""
