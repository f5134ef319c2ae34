"""What an editor asks about a file, answered in plain values."""
