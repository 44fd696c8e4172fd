import pytest
from hypothesis import given
from hypothesis import strategies as st

from tide_edge import InputError
from tide_edge.support.times import clock, seconds


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("90", 90),
        ("1:30", 90),
        ("01:02:03.5", 3723.5),
        ("1m30s", 90),
        (" 1H 2m ", 3720),
        (".5", 0.5),
        ("100:00", 6000),
        ("1.5m", 90),
    ],
)
def test_reads(text, value):
    assert seconds(text) == value


@pytest.mark.parametrize(
    "value",
    [
        "",
        "-1",
        "1:60",
        "1:60:00",
        "1:2:3:4",
        "nan",
        "inf",
        "1e3",
        "1.5.2",
        "1 30",
        "soon",
        -1,
        None,
    ],
)
def test_refuses(value):
    with pytest.raises(InputError, match="a time"):
        seconds(value)


@given(st.integers(0, 10**7))
def test_reads_what_it_writes(value):
    assert seconds(clock(value)) == value


@given(st.text("0123456789:.hms -e", max_size=12))
def test_any_text_is_a_time_or_a_clear_error(text):
    try:
        assert seconds(text) >= 0
    except InputError as error:
        assert "a time must" in str(error)
