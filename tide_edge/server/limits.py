"""What the server refuses, and with which status. docs/http.md lists these."""

from tide_edge.errors import InputError

WAITING = 32  # questions and chats, counting those under way; and as many searches and downloads
LISTENERS = 64  # to events
BODY = 2**20  # bytes
BODY_WITH_PICTURES = 2**25
PICTURES = 32  # in one chat
OBJECTS = 5000  # in one reply
CLIP = 3600.0  # seconds


class RefusedError(InputError):
    """A request that is refused with another status than the 400 of any other `InputError`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def too_large(most: int) -> RefusedError:
    return RefusedError(413, f"the request is over the limit of {most:,} bytes")
