"""Questions about a kernel that several rules ask."""
