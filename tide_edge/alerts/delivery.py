"""What any place that notices are sent to must do, and how an attempt fails."""

import hashlib
import smtplib
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from http.client import responses

from tide_edge.alerts.notices import Notice
from tide_edge.errors import TideError
from tide_edge.sources import logins

TIMEOUT = 10.0  # seconds, for one attempt

_ABOUT_THE_MESSAGE = (400, 413, 415, 422)  # any other status is about the address, or passes


class DeliveryError(TideError):
    """The message names the cause, and holds none of the address's secrets.

    `status` is HTTP's, if the other end answered. `wait` is the seconds for which it asked.
    """

    def __init__(self, cause: str, status: int = 0, wait: float = 0.0) -> None:
        super().__init__(cause)
        self.status, self.wait = status, wait

    @property
    def is_about_the_message(self) -> bool:
        return self.status in _ABOUT_THE_MESSAGE

    @classmethod
    def of_status(cls, status: int, reason: str = "", wait: float = 0.0) -> "DeliveryError":
        reason = reason or responses.get(status, "")
        return cls(
            f"it answered with status {status}" + f" ({reason})" * bool(reason), status, wait
        )

    @classmethod
    def of(cls, error: BaseException | None) -> "DeliveryError":
        """An HTTP library's own text quotes the URL, so only what lies under it is told."""
        for one in reversed(list(_causes(error))):
            if isinstance(one, smtplib.SMTPRecipientsRefused):
                one = smtplib.SMTPResponseException(*next(iter(one.recipients.values())))
            if isinstance(one, smtplib.SMTPResponseException):
                text = one.smtp_error
                text = text.decode(errors="replace") if isinstance(text, bytes) else text
                is_refusal = isinstance(one, smtplib.SMTPDataError) or one.smtp_code == 552
                status = 500 if one.smtp_code < 500 else 413 if is_refusal else 403
                return cls(f"the mail server answered {one.smtp_code} ({text})", status)
            if isinstance(one, ssl.SSLCertVerificationError):
                return cls(f"its TLS certificate is not trusted ({one.verify_message})")
            if isinstance(one, ssl.SSLError):
                return cls(f"TLS failed ({one.reason})")
            if isinstance(one, TimeoutError):
                return cls("it does not answer")
            if isinstance(one, smtplib.SMTPException):
                return cls(f"the mail server failed ({one})")
            if isinstance(one, ConnectionResetError):
                return cls("it hung up")
            if isinstance(one, OSError) and one.errno:
                return cls(f"it cannot be reached ({one.strerror})")
        return cls("it cannot be reached")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


class Destination(ABC):
    """Making one only checks its address. Just `name` may be shown, as an address holds secrets."""

    name: str
    is_read_by_people = False  # who get digests, and are not told when an alert ends

    def __init__(self, url: str) -> None:
        self.url = url
        # A password that is put right must not lose the notices that have waited for it.
        place = logins.without_password(url).encode(errors="replace")
        self.key = hashlib.sha256(place).hexdigest()[:16]

    @abstractmethod
    def send(self, notices: Sequence[Notice]) -> None:
        """Make one attempt, or raise `DeliveryError`. Only people get more than one notice."""

    def check_privacy(self) -> None:  # noqa: B027
        """Raise `InputError` if the address shows that strangers could read what is sent to it."""

    def show(self, stream: str, alerts: Mapping[str, bool]) -> None:  # noqa: B027
        """Learn which alerts there are, and whether each is occurring. This never waits."""

    def close(self, *, for_good: bool = False) -> None:  # noqa: B027
        """`for_good` means that the stream will not come back here under its name."""
