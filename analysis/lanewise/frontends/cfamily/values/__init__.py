"""Places, conversions and operators. They know where something was written, as a `Site`, and nothing of its syntax."""
