"""From the address that a user gave to the place that notices are sent to."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from tide_edge.alerts.delivery import Destination
from tide_edge.alerts.mqtt import Broker
from tide_edge.alerts.topics import random_address
from tide_edge.alerts.webhook import Webhook
from tide_edge.errors import InputError
from tide_edge.sources import logins

MAX_DESTINATIONS = 8


def destinations_at(urls: Iterable[str]) -> list[Destination]:
    if len(distinct := dict.fromkeys(urls)) > MAX_DESTINATIONS:
        raise InputError(f"a stream's alerts can go to at most {MAX_DESTINATIONS} addresses")
    return list(map(destination_at, distinct))


def private(url: str) -> str:
    """Return an address that is being given, unless strangers could read what is sent to it."""
    destination = destination_at(url)
    try:
        destination.check_privacy()
    except InputError as error:
        raise InputError(f"{error}; use this new random one instead: {random_address()}") from None
    return url


def destination_at(url: str) -> Destination:
    if not (match := re.match(r"([a-z][a-z0-9]*)://", url := url.strip(), re.I)):
        raise InputError("an address for alerts begins like https://, mqtt:// or ntfy://")
    scheme = match[1].lower()
    if scheme not in ("http", "https", "mqtt", "mqtts"):
        from tide_edge.alerts.service import Service  # as Apprise is slow to import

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
    return Broker(parts, name) if scheme.startswith("mqtt") else Webhook(parts, name)
