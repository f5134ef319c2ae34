"""The edits that rules propose."""
