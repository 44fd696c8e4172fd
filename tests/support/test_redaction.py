"""No part of a password survives, whatever it holds and wherever the URL carries it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tide_edge.sources.container import Location
from tide_edge.support.redaction import redacted, without_secrets

# Nothing else in these URLs has one of the letters, so any that is left is from the password.
TELLING = "QXZ7é"
PASSWORDS = st.lists(
    st.sampled_from([*TELLING, *"/?#@:%&=;[] '\"\\\n", "://", "%2F", "pwd="]),
    min_size=1,
    max_size=12,
).map("".join)
FORMS = st.sampled_from(
    [
        "rtsp://admin:{}@camera.invalid/door",
        "rtsp://me@home.invalid:{}@[::1]:554/door?channel=1",
        "https://:{}@camera.invalid",
        "http://camera.invalid/snap.cgi?user=admin&password={}",
        "http://camera.invalid:8080/snap.cgi?user=admin&pwd={}&n=1",
        "rtsp://camera.invalid:554/user=admin&password={}&channel=1.sdp",
        "rtsp://admin:{0}@camera.invalid/door?token={0}",
    ]
)


@settings(max_examples=2000)
@given(FORMS, PASSWORDS)
def test_no_password_survives(form, password):
    url = form.format(password)
    quoted = without_secrets(f"no such file {url}, or {url!r}", ["run", f"--audio={url}"])
    assert not set(TELLING) & set(redacted(url) + Location(url).name + quoted)


def test_the_host_and_the_path_are_still_shown():
    assert redacted("rtsp://admin:Se/cr?et@camera.invalid/door") == "rtsp://camera.invalid/door"
    assert redacted("http://camera.invalid:81/a.jpg?pwd=x") == "http://camera.invalid:81/a.jpg"
