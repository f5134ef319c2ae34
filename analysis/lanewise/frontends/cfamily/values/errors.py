"""Why the lowering gives up."""


class Unreadable(Exception):
    """Gives up on the statement being lowered."""

    def __init__(self, what: str = "this statement") -> None:
        self.what = what


class PastLimit(Unreadable):
    """The code is larger, or nests deeper, than we state that we take."""
