"""The one way in: analyse a file, verify a fix."""
