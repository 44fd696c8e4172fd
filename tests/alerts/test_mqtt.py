"""Alerts through a real Mosquitto, with Home Assistant's discovery."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.alerts.test_notify import notifying
from tests.footage import feed, wait_until
from tests.receivers import mosquitto, subscribed
from tests.sources.test_rtsp import free_port
from tide_edge import Session
from tide_edge.alerts.mqtt import slug
from tide_edge.archive.blobs import pixels_of

pytestmark = pytest.mark.usefixtures("alarms")

CONFIG, STATE = "homeassistant/device/tide-edge_door/config", "tide-edge/door/alerts/a_cat"


def last(client, topic):
    return client.heard.get(topic, [None])[-1]


def test_a_stream_is_a_device_whose_topics_tell_of_its_alerts(smol, tmp_path):
    session, port = Session(smol, alerts=["a cat"]), free_port()
    with mosquitto(port, tmp_path), subscribed(port) as client:
        with notifying(session, f"mqtt://127.0.0.1:{port}"):
            config = json.loads(wait_until(lambda: last(client, CONFIG)))
            trouble = config["components"].pop("trouble")
            assert trouble["state_topic"] == "tide-edge/door/trouble"
            parts = {part["platform"]: part for part in config["components"].values()}
            assert config["device"]["identifiers"]
            assert config["origin"]["name"]
            assert len({part["unique_id"] for part in parts.values()}) == 4

            feed(session, range(3))
            alert = json.loads(wait_until(lambda: last(client, parts["event"]["state_topic"])))
            assert alert["event_type"] in parts["event"]["event_types"]
            assert (alert["t"], alert["condition"], alert["stream"]) == (2, "a cat", "door")
            assert pixels_of(last(client, parts["image"]["image_topic"])).shape == (96, 128, 3)
            assert (
                last(client, parts["sensor"]["state_topic"]).decode() == alert["description"][:255]
            )
            assert last(client, parts["binary_sensor"]["state_topic"]) == b"ON"
            assert last(client, config["availability_topic"]) == b"online"
            feed(session, range(3, 5))
            wait_until(lambda: last(client, STATE) == b"OFF")

            client.publish("homeassistant/status", "online")
            wait_until(lambda: len(client.heard[CONFIG]) == 2)
            session.remove_alert("a cat")
            feed(session, [5])
            wait_until(lambda: last(client, STATE) == b"")
            gone = json.loads(last(client, CONFIG))["components"]["alerts_a_cat"]
            assert gone == {"platform": "binary_sensor"}
        wait_until(lambda: last(client, "tide-edge/door/status") == b"offline")


def test_alerts_wait_for_a_broker_that_is_down_at_first_and_again_later(smol, tmp_path):
    session, port = Session(smol, alerts=["a cat"]), free_port()
    with notifying(session, f"mqtt://127.0.0.1:{port}/home") as (notifier, warnings):
        (box,) = notifier.couriers.values()
        for seeds, sent in ((range(3), 1), (range(3, 7), 3)):
            feed(session, seeds)
            wait_until(lambda: box.trouble)
            with mosquitto(port, tmp_path):
                wait_until(lambda: box.sent == sent)  # noqa: B023
                with subscribed(port) as client:
                    picture = wait_until(lambda: last(client, "home/door/picture"))
                    assert picture == session.archive.jpeg(session.archive.at(seeds[-1]))
                    wait_until(lambda: last(client, "home/door/alerts/a_cat") == b"ON")
                    wait_until(lambda: last(client, "homeassistant/device/home_door/config"))
    assert box.account.lost == 0
    assert warnings[0].endswith("it cannot be reached (Connection refused); trying again")


def test_a_refused_login_is_named_and_a_removed_stream_leaves_nothing(smol, tmp_path):
    session, port = Session(smol, alerts=["a cat"]), free_port()
    with notifying(session, f"mqtt://127.0.0.1:{port}") as (notifier, warnings):
        with mosquitto(port, tmp_path, anonymous=False):
            feed(session, range(3))
            wait_until(lambda: "Not authorized" in str(warnings))
        with mosquitto(port, tmp_path):
            wait_until(lambda: any(one.sent for one in notifier.couriers.values()))
            notifier.send_to([])
            with subscribed(port) as client:
                client.publish("last", "word")
                wait_until(lambda: client.heard)
                assert list(client.heard) == ["last"]


@given(st.lists(st.text("ab _-/+#é", max_size=4) | st.text(), unique=True))
def test_slugs_are_plain_and_distinct(texts):
    slugs = list(map(slug, texts))
    assert len(set(slugs)) == len(texts)
    assert all(one.isascii() and not set(one) & set(" /+#") for one in slugs)
