"""What surrounds the lowering of an entry point: its settings, and what to guess or ask for where they lack."""
