"""The built-in functions, constants and types that several languages have."""
