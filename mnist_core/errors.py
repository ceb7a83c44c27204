"""The exception whose message is shown to users."""


class InputError(ValueError):
    """A setting, file or drawing is invalid. The message is one line that names the input and the cause."""
