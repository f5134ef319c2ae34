"""Walk the syntax. Where that is recursive, they call back up through the `Lowering` that they are given."""
