"""Sends to a phone or a mailbox, through one of Apprise's services."""

import logging
import re
import sys
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

import apprise
import requests
from apprise.attachment.memory import AttachMemory

from tide_edge.alerts import topics
from tide_edge.alerts.delivery import TIMEOUT, DeliveryError, Destination
from tide_edge.alerts.digest import digest
from tide_edge.alerts.notices import Notice
from tide_edge.errors import InputError

# Apprise tells a failure's cause only in its log. ntfy adds two digits to a status.
_STATUS = re.compile(r"error=([1-5]\d\d)")
_REASON = re.compile(r'"(?:description|error|message)": ?"([^"]+)')
_WAIT = re.compile(r'"retry_after": ?(\d+(?:\.\d+)?)')
_SHORTEST_SECRET = 6  # characters

# The other end's reply is logged only at this level, as are secrets, which no handler must get.
_log = logging.getLogger("apprise")
_log.setLevel(logging.DEBUG)
_log.propagate = False


class Service(Destination):
    is_read_by_people = True

    def __init__(self, url: str, scheme: str) -> None:
        super().__init__(url)
        service: Any = apprise.Apprise.instantiate(url)
        if service is None:
            raise InputError(f"Apprise does not know {scheme}://, or that address lacks a part")
        self.name, self._service = str(service.service_name), service
        self._apprise = apprise.Apprise(service)
        is_public = self.name == "ntfy" and (
            service.mode == "cloud" or service.host.lower() == topics.PUBLIC_HOST
        )
        self._public: list[str] = list(service.topics) if is_public else []
        self._has_account = is_public and bool(service.user or service.token)

    def check_privacy(self) -> None:
        """An account may have reserved the topic, which only the server can say."""
        if not self._has_account:
            topics.refuse_guessable(self._public)

    def send(self, notices: Sequence[Notice]) -> None:
        if self._has_account:
            self._check_reserved()
        message = notices[0].message() if len(notices) == 1 else digest(notices)
        picture = None
        if message.jpeg and self._service.attachment_support:
            picture = AttachMemory(message.jpeg, "alert.jpg", "image/jpeg")  # type: ignore[no-untyped-call, unused-ignore]
        log: list[tuple[Any, BaseException | None]] = []
        with self._apprise.notify(
            title=message.title,
            body=message.body,
            body_format=apprise.NotifyFormat.TEXT,  # so it is escaped for those that take HTML
            attach=picture,
            log_callback=lambda entry, _: log.append((entry, sys.exc_info()[1])),
            log_level=logging.DEBUG,
        ) as result:
            if not result:
                failure = _failure_in(log)
                raise DeliveryError(self._cleaned(str(failure)), failure.status, failure.wait)

    def _check_reserved(self) -> None:
        for topic in filter(topics.is_guessable, self._public):
            try:
                reply = requests.get(
                    f"{self._service.cloud_notify_url}/{topic}/auth", timeout=TIMEOUT
                )
            except requests.RequestException as error:
                raise DeliveryError.of(error) from None
            if reply.ok:
                raise DeliveryError(
                    "the topic is easy to guess, and your account has not reserved it", 403
                )
            if reply.status_code not in (401, 403):
                raise DeliveryError.of_status(reply.status_code)

    def _cleaned(self, text: str) -> str:
        """The other end may quote any part of the address."""
        parts = re.split(r"[/:@?&=]", self.url.partition("://")[2])
        parts += [self._service.password or ""]
        for part in {*parts, *map(unquote, parts)}:
            text = text.replace(part, "...") if len(part) >= _SHORTEST_SECRET else text
        return " ".join(text.split())[:300]


def _failure_in(log: Sequence[tuple[Any, BaseException | None]]) -> DeliveryError:
    """Each entry comes with the exception that was being handled as it was written."""
    warned = [one for one in log if one[0].level not in ("DEBUG", "INFO")]
    warnings = " ".join(entry.message for entry, _ in warned)
    reply = " ".join(
        entry.message for entry, _ in log if entry.message.startswith("Response Details")
    )
    if status := _STATUS.search(warnings):
        reason, wait = _REASON.search(reply), _WAIT.search(reply)
        return DeliveryError.of_status(
            int(status[1]), reason[1] if reason else "", float(wait[1]) if wait else 0.0
        )
    if errors := [error for _, error in log if isinstance(error, OSError)]:
        return DeliveryError.of(errors[-1])
    return DeliveryError(warned[0][0].message.rstrip(".") if warned else "Apprise gave no cause")
