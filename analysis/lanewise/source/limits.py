"""How much source is read before giving up. Each counts work and not time, so that results repeat."""

FILE_BYTES = 16 * 2**20
DIRECTIVES = 250_000  # In one file.
INCLUDE_DEPTH = 64
MACRO_NESTING = 100  # Macro calls inside the arguments of macro calls.
CONDITION_NESTING = 100  # Brackets and operators inside one another in an `#if`.
TOKENS = 2_000_000  # Read from files, or produced by macros, for one entry file.
TOKEN_CHARACTERS = 2**16  # Of a token made by `#` or `##`.


class LimitExceeded(Exception):
    """Its message names the limit."""


class Budget:
    """The tokens that one run of the preprocessor may still handle."""

    def __init__(self) -> None:
        self.left = TOKENS

    def spend(self, tokens: int) -> None:
        self.left -= tokens
        if self.left < 0:
            raise LimitExceeded(f"includes and macro expansion pass the limit of {TOKENS:,} tokens")
