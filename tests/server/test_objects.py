"""Objects and zones over HTTP."""

import numpy as np

from tests.figures import where
from tests.server.conftest import refusal
from tide_edge.archive.blobs import pixels_of


def test_objects_are_listed_with_their_crops(yard):
    def ids(**query):
        return [one["id"] for one in yard.api("GET", "streams/yard/objects", **query)]

    _, person = yard.api("GET", "streams/yard/objects")
    assert (person["label"], person["zones"], person["course"]) == (
        "person",
        ["gate"],
        "went right",
    )
    assert (ids(label="vehicle"), ids(start="0:07"), ids(limit=1), ids(before=2)) == (
        [1],
        [1],
        [2],
        [1],
    )
    assert yard.get("/api/streams/yard/objects?limit=1").headers["X-Total-Count"] == "2"
    crop = pixels_of(yard.get("/api/streams/yard/objects/2.jpg").content)
    assert where(crop, "red").mean() > 0.3
    assert [one["object"] for one in yard.api("GET", "streams/yard/alerts")] == [2]
    assert refusal(yard.get("/api/streams/yard/objects/9.jpg"))[0] == 404
    assert "no class" in refusal(yard.get("/api/streams/yard/objects?label=parcel"))[1]
    assert refusal(yard.get(f"/api/streams/yard/objects/{2**70}.jpg"))[0] == 400


def test_a_frame_has_boxes_on_request(yard):
    def frame(**query):
        reply = yard.get("/api/streams/yard/frame.jpg", params=query | {"side": 384})
        return pixels_of(reply.content).astype(int)

    drawn = np.abs(frame(t=4, boxes=True) - (plain := frame(t=4))).max(axis=2) > 60
    rows, columns = np.nonzero(where(plain, "red"))
    assert drawn[rows.min() - 3 : rows.min() + 3, columns.min() : columns.max()].any(axis=0).all()
    assert drawn[205:215, 40:150].any(axis=0).mean() > 0.8 and not drawn[205:215, 300:].any()
    assert (np.abs(frame(t=4, boxes=True, path=2) - plain)[205:215, 300:] > 60).any()


def test_an_alert_is_tried_on_the_objects(yard):
    def confidence(condition, t):
        found = yard.api("POST", "streams/yard/alerts/try", {"condition": condition, "t": t})
        return found["confidence"]

    assert [confidence("a person", t) for t in (3, 7)] == [1, 0]
    assert [confidence(text, 3) for text in ("a car", "a car in the gate")] == [1, 0]


def test_zones_are_changed_and_kept(yard):
    view = yard.api("PATCH", "streams/yard", {"zones": ["lawn=0,0,192,0,192,72"]})
    assert view["zone_corners"] == {"lawn": [[0, 0], [0.5, 0], [0.5, 0.25]]}
    assert yard.session("yard").settings.zones == ("lawn=0,0,192,0,192,72",)
    status, message = refusal(yard.patch("/api/streams/yard", json={"zones": ["a=1,2"]}))
    assert status == 400 and "3 to 64 corners" in message
    assert yard.view("yard")["zones"] == view["zones"]
