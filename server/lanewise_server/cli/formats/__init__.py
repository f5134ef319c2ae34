"""The ways to print a report."""
