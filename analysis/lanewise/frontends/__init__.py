"""Source text to IR."""
