"""Publishes a stream's alerts to an MQTT broker, as a device that Home Assistant discovers."""

import contextlib
import hashlib
import json
import re
import sys
import threading
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any
from urllib.parse import SplitResult, unquote

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from tide_edge.alerts.delivery import TIMEOUT, DeliveryError, Destination
from tide_edge.alerts.notices import Notice
from tide_edge.errors import InputError
from tide_edge.events import AlertEndEvent, AlertEvent

_BIRTH = "homeassistant/status"
_UNREACHABLE = "it cannot be reached"
_PUBLIC = ("test.mosquitto.org", "broker.hivemq.com", "broker.emqx.io", "mqtt.eclipseprojects.io")
_LONGEST_STATE = 255  # characters, in Home Assistant


def slug(text: str) -> str:
    """Return a name that is fit for a topic or an id, and that no other text gets."""
    plain = re.sub(r"[^A-Za-z0-9-]+", "_", text).strip("_")[:48]
    if plain.replace("_", " ") == text:
        return plain
    return f"{plain}__{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


class Broker(Destination):
    """Connects when it is first shown its stream, and again whenever the connection drops."""

    def __init__(self, address: SplitResult, name: str) -> None:
        super().__init__(address.geturl())
        self.name, self._address = name, address
        self._prefix = unquote(address.path).strip("/") or "tide-edge"
        if re.search(r"[+#\0]", self._prefix):
            raise InputError("the topic in an MQTT address cannot hold + or #")
        self._client: Client | None = None
        self._stream = ""
        self._alerts: dict[str, bool] = {}
        self._announced: set[str] = set()  # the alerts that the broker has been told of
        self._announcing = threading.Lock()
        self._is_connected = threading.Event()
        self._trouble = _UNREACHABLE

    def check_privacy(self) -> None:
        if self._address.hostname in _PUBLIC:
            raise InputError(f"anyone can read every topic on {self._address.hostname}")

    def show(self, stream: str, alerts: Mapping[str, bool]) -> None:
        self._stream, self._alerts = stream, dict(alerts)
        if self._client is None:
            self._connect()
        elif self._is_connected.is_set():
            self._announce(everything=False)

    def send(self, notices: Sequence[Notice]) -> None:
        (notice,) = notices
        if not self._is_connected.wait(TIMEOUT / 4):
            raise DeliveryError(self._trouble)
        if isinstance(notice.event, AlertEvent):  # first, so that an automation finds them there
            self._publish(self._topic("description"), notice.description[:_LONGEST_STATE])
            self._publish(self._topic("picture"), notice.jpeg or b"")
        record = json.dumps(notice.record() | {"event_type": notice.event.event})
        leaf = "alert" if isinstance(notice.event, AlertEvent | AlertEndEvent) else "trouble"
        if not _arrives(self._publish(self._topic(leaf), record, retain=False), TIMEOUT):
            raise DeliveryError("it did not confirm the message")

    def close(self, *, for_good: bool = False) -> None:
        if (client := self._client) is None:
            return
        if self._is_connected.is_set():
            states = (f"alerts/{slug(text)}" for text in list(self._announced))
            retained = [self._config_topic, *map(self._topic, ("picture", "description", *states))]
            for topic in retained if for_good else ():
                self._publish(topic, "")
            _arrives(self._publish(self._topic("status"), "" if for_good else "offline"), 1.0)
        client.disconnect()  # which also ends its thread

    def _connect(self) -> None:
        address, client = self._address, Client(CallbackAPIVersion.VERSION2)
        if address.username:
            client.username_pw_set(unquote(address.username), unquote(address.password or ""))
        if is_secure := address.scheme == "mqtts":
            client.tls_set()
        client.will_set(self._topic("status"), "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 8)
        client.max_queued_messages_set(256)
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_connect_fail = self._on_connect_fail
        client.on_disconnect = lambda *_: self._is_connected.clear()
        client.connect_async(address.hostname or "", address.port or (8883 if is_secure else 1883))
        self._client = client
        client.loop_start()

    def _on_connect(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        self._trouble = (
            f"it refused the connection: {reason}" if reason.is_failure else _UNREACHABLE
        )
        if not reason.is_failure:
            client.subscribe(_BIRTH)
            self._is_connected.set()
            self._announce(everything=True)

    def _on_connect_fail(self, *_: Any) -> None:
        self._trouble = str(DeliveryError.of(sys.exc_info()[1]))  # which paho is handling

    def _on_message(self, _: Client, __: Any, message: MQTTMessage) -> None:
        if message.payload == b"online":
            self._announce(everything=True)

    def _announce(self, *, everything: bool) -> None:
        with self._announcing:
            alerts = self._alerts
            gone = self._announced - alerts.keys()
            if everything or self._announced != alerts.keys():
                self._publish(self._config_topic, json.dumps(self._discovery(alerts, gone)))
                self._publish(self._topic("status"), "online")
            states = {text: "ON" if holds else "OFF" for text, holds in alerts.items()}
            for text, state in (dict.fromkeys(gone, "") | states).items():
                self._publish(self._topic(f"alerts/{slug(text)}"), state)
            self._announced = set(alerts)

    def _discovery(self, alerts: Mapping[str, bool], gone: set[str]) -> dict[str, Any]:
        def part(platform: str, name: str, topic: str, **more: object) -> dict[str, object]:
            key = "image_topic" if platform == "image" else "state_topic"
            own = {"platform": platform, "unique_id": f"{self._id}_{topic.replace('/', '_')}"}
            return own | {"name": name, key: self._topic(topic)} | more

        components = {
            "alert": part("event", "Alert", "alert", event_types=["alert", "alert_end"]),
            "trouble": part("event", "Trouble", "trouble", event_types=["trouble", "trouble_end"]),
            "picture": part("image", "Picture", "picture", content_type="image/jpeg"),
            "description": part("sensor", "Description", "description"),
        }
        for text in alerts:
            components[f"alerts_{slug(text)}"] = part("binary_sensor", text, f"alerts/{slug(text)}")
        for text in gone:  # a component with nothing but its platform is removed
            components[f"alerts_{slug(text)}"] = {"platform": "binary_sensor"}
        return {
            "device": {"identifiers": [self._id], "name": self._stream, "model": "tide-edge"},
            "origin": {"name": "tide-edge", "sw_version": version("tide-edge")},
            "availability_topic": self._topic("status"),
            "components": components,
        }

    @property
    def _id(self) -> str:
        return f"{slug(self._prefix)}_{slug(self._stream)}"

    @property
    def _config_topic(self) -> str:
        return f"homeassistant/device/{self._id}/config"

    def _topic(self, leaf: str) -> str:
        return f"{self._prefix}/{slug(self._stream)}/{leaf}"

    def _publish(self, topic: str, payload: str | bytes, *, retain: bool = True) -> MQTTMessageInfo:
        assert self._client
        return self._client.publish(topic, payload, qos=1, retain=retain)


def _arrives(message: MQTTMessageInfo, patience: float) -> bool:
    with contextlib.suppress(RuntimeError, ValueError):  # the connection is gone, or its queue full
        message.wait_for_publish(patience)
        return message.is_published()
    return False
