"""From the address that a user gave to the place that notices are sent to."""

import base64
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

import requests

from tide_edge.alerts.mqtt import Broker
from tide_edge.alerts.notices import TIMEOUT, DeliveryError, Destination, Notice
from tide_edge.errors import InputError
from tide_edge.events import AlertEvent
from tide_edge.sources import logins

MAX_DESTINATIONS = 8

_WORTH_RETRYING = (408, 425, 429)  # of the statuses below 500


def destinations_at(urls: Iterable[str]) -> list[Destination]:
    if len(distinct := dict.fromkeys(urls)) > MAX_DESTINATIONS:
        raise InputError(f"a stream's alerts can go to at most {MAX_DESTINATIONS} addresses")
    return list(map(destination_at, distinct))


def destination_at(url: str) -> Destination:
    if not (match := re.match(r"([a-z][a-z0-9]*)://", url := url.strip(), re.I)):
        raise InputError("an address for alerts begins like https://, mqtt:// or ntfy://")
    scheme = match[1].lower()
    if scheme not in ("http", "https", "mqtt", "mqtts"):
        return Service(url, scheme)
    try:
        parts = urlsplit(logins.spellings(url)[0])
        host, _ = parts.hostname, parts.port  # which raises if it is not a number
    except ValueError:
        host = None
    if not host:
        raise InputError(f"the {scheme}:// address for alerts has no valid host and port")
    # The path of a webhook is often its secret.
    name = f"{scheme}://{parts.netloc.rpartition('@')[2]}"
    return Broker(parts, name) if scheme.startswith("mqtt") else Webhook(parts.geturl(), name)


class Webhook(Destination):
    def __init__(self, url: str, name: str) -> None:
        self._url, self.name = url, name

    def send(self, notice: Notice) -> None:
        picture = base64.b64encode(notice.jpeg).decode() if notice.jpeg else None
        body = notice.record() | {"picture": picture}
        try:
            # A redirect would turn the POST into a GET, which only seems to succeed.
            with requests.post(
                self._url, json=body, timeout=TIMEOUT, allow_redirects=False, stream=True
            ) as response:
                status = response.status_code
        except requests.Timeout:
            raise DeliveryError("it does not answer") from None
        except requests.exceptions.SSLError:
            raise DeliveryError("its TLS certificate was not accepted") from None
        except (requests.RequestException, ValueError):  # whose text quotes the URL
            raise DeliveryError("it cannot be reached") from None
        if status >= 300:
            is_final = status < 500 and status not in _WORTH_RETRYING
            raise DeliveryError(f"it answered with status {status}", is_final=is_final)


class Service(Destination):
    """A service of Apprise's. A person reads these, so the end of an alert is not sent."""

    def __init__(self, url: str, scheme: str) -> None:
        import apprise  # which is slow to import

        if (service := apprise.Apprise.instantiate(url)) is None:
            raise InputError(f"Apprise does not know {scheme}://, or that address lacks a part")
        self.name = str(service.service_name)
        self._apprise = apprise.Apprise(service)
        self._takes_pictures = bool(service.attachment_support)

    def send(self, notice: Notice) -> None:
        import apprise
        from apprise.attachment.memory import AttachMemory

        if not isinstance(notice.event, AlertEvent):
            return
        picture = None
        if notice.jpeg and self._takes_pictures:
            picture = AttachMemory(notice.jpeg, "alert.jpg", "image/jpeg")  # type: ignore[no-untyped-call, unused-ignore]
        if not self._apprise.notify(
            title=f"{notice.stream}: {notice.event.condition}",
            body=f"{notice.description} Seen at {notice.label}.".lstrip(),
            body_format=apprise.NotifyFormat.TEXT,  # so it is escaped for those that take HTML
            attach=picture,
        ):
            raise DeliveryError("it cannot be reached, or refused the message")
