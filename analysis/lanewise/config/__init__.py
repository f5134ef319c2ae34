"""Settings, variants and compile commands."""
