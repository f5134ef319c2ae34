"""On request, and never for `check`: what a kernel computes, and which elements each place holds on the way."""
