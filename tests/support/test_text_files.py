"""Text files in the encodings that editors and spreadsheets write."""

import pytest

from tests.commands import assert_refused, only, using
from tide_edge import InputError
from tide_edge.evaluation.questions import load_questions
from tide_edge.support.text_files import read_text

POLISH = "Dziękuję, że przyszłaś. Proszę usiąść."
LEGACY = [
    ("cp1250", POLISH),
    ("cp1250", "Děkuji, že jste přišli. Posaďte se, prosím."),
    ("cp1251", "Спасибо, что пришли. Садитесь, пожалуйста."),
    ("cp932", "来てくれてありがとうございます。どうぞ座ってください。"),
    ("gb18030", "谢谢你今天来这里，请坐下，我们马上开始。"),  # noqa: RUF001
    # These were read rightly by the first release.
    ("cp1252", "Café au lait"),
    ("cp1252", "Schöne Grüße aus Köln"),
    ("cp1252", "¿Qué pasó, señor?"),
    ("cp1252", "It\u2019s 5 € \u2013 “cheap”…"),
    ("cp1252", "Não há razão"),
    ("cp1252", "Så är det på ön"),
    ("cp1252", "Ærø er en ø"),
    ("cp1252", "Où êtes-vous ? Ça va très bien."),
    ("cp1252", "20°"),
]


def subrip(text):
    return f"1\n00:00:00,500 --> 00:00:02,000\n{text}\n"


@pytest.mark.parametrize(("encoding", "text"), LEGACY)
def test_a_legacy_encoding_is_found_and_told(tmp_path, caplog, encoding, text):
    (path := tmp_path / "a.srt").write_bytes(subrip(text).encode(encoding))
    assert read_text("it", path, 999) == subrip(text)
    assert f"read as {encoding}" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["plain", "é", POLISH, "日本語 🎥"])
def test_unicode_is_read_without_a_word(tmp_path, caplog, encoding, text):
    (path := tmp_path / "a.srt").write_bytes(subrip(text).encode(encoding))
    assert (read_text("it", path, 999), caplog.text) == (subrip(text), "")


def test_the_flag_overrides_the_guess(cli, records, video, tmp_path):
    (path := tmp_path / "a.srt").write_bytes(subrip("Kő.").encode("cp852"))
    run = ["run", video, *using(), "--end", 3, "--subtitles", path, "--encoding"]
    assert only(records(*run, "cp852"), "words")[0]["text"] == "Kő."
    assert_refused(cli(*run, "utf-8"), "not text in the encoding utf-8")
    assert_refused(cli(*run, "klingon"), "unknown encoding")
    assert_refused(cli(*run, "base64"), "unknown encoding")


def test_a_spreadsheet_of_questions(tmp_path):
    table = f"video;question;A;B;answer\r\na.mp4;{POLISH};łódź;rower;B\r\n"
    (path := tmp_path / "q.csv").write_bytes(table.encode("cp1250"))
    assert load_questions([path])[0][0].text == POLISH
    with pytest.raises(InputError, match="--encoding"):
        load_questions([path], "utf-8")
