"""What every rule uses: the kernel that it is given, and the way from a fault to a graded finding."""
