"""Which instantiations and launches of a kernel are lowered, and with which block: for CUDA, HIP and Metal."""
