"""The one exception that commands show as a line of text instead of a traceback."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names it and the cause."""
