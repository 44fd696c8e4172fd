"""Posts each notice as JSON."""

import base64
from collections.abc import Sequence
from urllib.parse import SplitResult

import requests

from tide_edge.alerts import topics
from tide_edge.alerts.delivery import TIMEOUT, DeliveryError, Destination
from tide_edge.alerts.notices import Notice


class Webhook(Destination):
    def __init__(self, address: SplitResult, name: str) -> None:
        super().__init__(address.geturl())
        self.name, self._address = name, address

    def check_privacy(self) -> None:
        if self._address.hostname == topics.PUBLIC_HOST:
            topics.refuse_guessable([self._address.path.strip("/").partition("/")[0]])

    def send(self, notices: Sequence[Notice]) -> None:
        (notice,) = notices
        picture = base64.b64encode(notice.jpeg).decode() if notice.jpeg else None
        body = notice.record() | {"picture": picture}
        try:
            # A redirect would turn the POST into a GET, which only seems to succeed.
            with requests.post(
                self.url, json=body, timeout=TIMEOUT, allow_redirects=False, stream=True
            ) as response:
                status, wait = response.status_code, response.headers.get("Retry-After", "")
        except (requests.RequestException, ValueError) as error:
            raise DeliveryError.of(error) from None
        if status >= 300:
            raise DeliveryError.of_status(status, wait=float(wait) if wait.isdecimal() else 0.0)
