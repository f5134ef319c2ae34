"""The parts of a rule that are too large for its module."""
