"""Files, positions, the preprocessor and its source map."""
