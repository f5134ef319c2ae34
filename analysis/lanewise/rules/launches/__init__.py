"""What whole launches show, for the rules that read them and for those of the quick run."""
