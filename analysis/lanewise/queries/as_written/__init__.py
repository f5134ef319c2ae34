"""What a text declares, told from its shape alone: with no preprocessor or parser, and however broken it is."""
