"""Define the error that becomes an answer in LibreTranslate's form."""


class RequestError(Exception):
    """A `RequestError` has an HTTP status, and a message for the client."""

    def __init__(self, status: int, message: str) -> None:
        self.status, self.message = status, message
