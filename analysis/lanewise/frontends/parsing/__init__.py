"""From preprocessed tokens to a syntax tree."""
