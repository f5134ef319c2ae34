"""The typed, language-neutral form of a kernel."""
