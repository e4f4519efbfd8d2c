"""The error that every layer raises for a problem that the user can fix."""


class ToonfitError(Exception):
    """Bad input or a missing resource. The message is one line that names the cause."""
