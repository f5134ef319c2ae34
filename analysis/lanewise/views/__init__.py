"""Layout tables as text, Markdown and HTML."""
