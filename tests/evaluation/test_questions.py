"""Question files: ours, the benchmarks' (in samples written here), and as people save them."""

import csv
import io
import json

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tide_edge import InputError
from tide_edge.evaluation.questions import load_questions
from tide_edge.evaluation.videos import Videos

OPTIONS = ["A kite", "Two gulls, then a boat", "Nothing"]
LETTERED = [f"{letter}. {option}" for letter, option in zip("ABC", OPTIONS, strict=True)]
ASKED = {"question": "What flies by?"}
OURS = {"video": "pier.mp4", **ASKED, "options": OPTIONS, "answer": "B", "time": 8}


def load(tmp_path, content, name="q.json"):
    data = content if isinstance(content, bytes) else json.dumps(content).encode()
    (tmp_path / name).write_bytes(data)
    return load_questions([tmp_path / name])


IN_QUESTION = "What flies by?\n" + "\n".join(f"({line[0]}){line[2:]}" for line in LETTERED)
STREAMING = {"task_type": "T", **ASKED, "time_stamp": "00:00:8", "answer": "B", "options": LETTERED}
BENCHMARKS = {
    "StreamingBench": (
        [[{"time": "[0:00 - 0:10]", "video_path": "./pier.mp4", "questions": [STREAMING]}]],
        8,
    ),
    "OVO-Bench": (
        [
            {
                "task": "T",
                "video": "pier.mp4",
                "realtime": 8,
                **ASKED,
                "answer": "gulls",
                "options": OPTIONS,
                "gt": 1,
            }
        ],
        8,
    ),
    "MLVU": (
        [
            {
                "video": "pier.mp4",
                **ASKED,
                "candidates": OPTIONS,
                "answer": OPTIONS[1],
                "question_type": "T",
            }
        ],
        None,
    ),
    "Video-MME": (
        [
            {
                "video_id": "001",
                "videoID": "pier",
                "task_type": "T",
                **ASKED,
                "options": LETTERED,
                "answer": "B",
            }
        ],
        None,
    ),
    "Video-MME-v2": (
        [
            {
                "video_id": "pier",
                "third_head": "T",
                **ASKED,
                "options": "\n".join(LETTERED),
                "answer": "B",
            }
        ],
        None,
    ),
    "LongVideoBench": (
        [
            {
                "video_id": "x",
                "video_path": "pier.mp4",
                **ASKED,
                "question_category": "T",
                "correct_choice": 1,
                **{f"option{i}": text for i, text in enumerate([*OPTIONS, "N/A"])},
            }
        ],
        None,
    ),
    "LVBench": (
        {
            "key": "pier",
            "qa": [
                {
                    "question": IN_QUESTION,
                    "answer": "B",
                    "question_type": ["T"],
                    "time_reference": "00:01-00:02",
                }
            ],
        },
        None,
    ),
}


@pytest.mark.parametrize("name", BENCHMARKS)
def test_each_benchmarks_form_is_recognised(tmp_path, name):
    content, time = BENCHMARKS[name]
    (found,), skipped = load(tmp_path, content)
    assert (found.video.removesuffix(".mp4"), found.text) == ("pier", "What flies by?")
    assert (found.options, found.answer, found.time, found.task) == (tuple(OPTIONS), 1, time, "T")
    assert not skipped


def test_egoschema_with_its_answers_beside_it_and_as_parquet(tmp_path):
    (tmp_path / "subset_answers.json").write_text('{"pier": 1}')
    columns = {f"option {index}": text for index, text in enumerate(OPTIONS)}
    found, skipped = load(tmp_path, [{"q_uid": uid, **ASKED, **columns} for uid in ("pier", "bay")])
    assert [entry.reason for entry in skipped] == ["it has no answer"]
    rows = [{"video_idx": "pier", **ASKED, "option": LETTERED, "answer": "1"}]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "q.parquet")
    assert load_questions([tmp_path / "q.parquet"])[0] == found != []


@pytest.mark.parametrize(
    ("change", "answer", "time"),
    [
        ({"answer": " b "}, 1, 8),
        ({"answer": "(B)"}, 1, 8),
        ({"answer": "B. Two gulls, then a boat"}, 1, 8),
        ({"answer": "a kite."}, 0, 8),
        ({"answer": 2}, 2, 8),
        ({"options": ["A.x", "", "B. y"]}, 1, 8),
        ({"options": ["A. Lincoln", "Grant", "Adams"], "answer": "A. Lincoln"}, 0, 8),
        ({"options": None, "candidates": ["2", "1", "0"], "answer": "0"}, 2, 8),
        ({"time": "00:24"}, 1, 24),
        ({"time": "8,5"}, 1, 8.5),
        ({"time": 0}, 1, 0),
        ({"time": ""}, 1, None),
    ],
)
def test_untidy_rows_with_one_reading(tmp_path, change, answer, time):
    (found,), _ = load(tmp_path, [OURS | change])
    assert (found.answer, found.time) == (answer, time)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"time": "00:12450"}, "'00:12450', is unclear"),
        ({"time": -3}, "is unclear"),
        ({"options": None}, "not multiple choice"),
        ({"options": ["2", "1", "0"], "answer": "0"}, "more than one option"),
        ({"options": ["B", "A"]}, "more than one option"),
        ({"options": ["x", "x", "y"], "answer": "x"}, "more than one option"),
        ({"options": ["A. x", "B. y", "B. z"]}, "out of order"),
        ({"options": ["x", "", "y"]}, "an option is blank"),
        ({"answer": "E"}, "none of its options"),
        ({"answer": "B. Nothing"}, "none of its options"),
        ({"answer": 3}, "count from 1"),
        ({"answer": "Nothing", "gt": 0}, "name different options"),
        ({"video": ""}, "names no video"),
    ],
)
def test_an_ambiguous_row_is_listed_and_never_guessed(tmp_path, change, reason):
    found, (skipped,) = load(tmp_path, [OURS, OURS | change])
    assert len(found) == 1
    assert skipped.where == "q.json, item 2"
    assert reason in skipped.reason


def table(delimiter=",", options=None, header=tuple(OURS)):
    cells = OURS | {
        "question": "What flies by? Caf\u00e9",
        "options": options or json.dumps(OPTIONS),
    }
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([header, cells.values()])
    return text.getvalue()


LINE = json.dumps(OURS | {"question": "What flies by? Caf\u00e9"}, ensure_ascii=False) + "\n"


@pytest.mark.parametrize(
    "data",
    [
        f"\n{LINE}\n\n".replace("\n", "\r\n").encode("utf-8-sig"),
        LINE.replace('"video"', '"Video"').encode("utf-16"),
        table().encode("utf-8-sig"),
        table().replace("\n", "\r\n").encode("cp1252"),
        table(";").encode(),
        table("\t").encode("utf-16"),
        table(header=[f" {name.upper()} " for name in OURS]).encode(),
        ("My questions,,,\n\n" + table().replace("\n", "\n,,,,\n\n")).encode(),
        ("sep=;\n" + table(";")).encode(),
        table(options="|".join(OPTIONS)).encode(),
        table(options=repr(LETTERED)).encode(),
        table(options=" ".join(LETTERED)).encode(),
        (
            "video,question,A,B,C,D,answer,time\n"
            'pier.mp4,What flies by? Caf\u00e9,A kite,"Two gulls, then a boat",Nothing,,B,8'
        ).encode(),
    ],
    ids=range(13),
)
def test_a_file_as_people_save_it_gives_the_clean_files_result(tmp_path, data):
    assert load(tmp_path, data, "q.txt") == load(tmp_path, LINE.encode(), "clean.jsonl")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "is empty"),
        (b'[{"video": 1', "not valid JSON"),
        (b"a,b\n1,2", "header such as"),
        (b"[" * 10**5, "cannot read"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, data, "q.csv")


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 5)
    | st.floats()
    | st.text("AB.(|[' 1:\n\u00df\u00b2", max_size=6),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from("AB"), inner),
    max_leaves=5,
)
FIELDS = st.sampled_from([*OURS, "gt", "candidates", "time_stamp", "evidence", "option 0", "task"])


@settings(max_examples=200)
@given(st.lists(st.dictionaries(FIELDS, VALUES, max_size=2), min_size=1, max_size=4))
def test_every_row_is_accounted_for(tmp_path, changes):
    found, skipped = load(tmp_path, [OURS | change for change in changes])
    assert len(found) + len(skipped) == len(changes)
    assert len({question.id for question in found}) == len(found)
    assert all(0 <= question.answer < len(question.options) > 1 for question in found)


def test_videos_are_found_by_name_and_only_inside_the_folder(tmp_path):
    names = ["in/a/pier.mp4", "in/a/pier.srt", "in/s_1/video.mp4", "in/s_2/video.mp4", "out.mp4"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    videos = Videos(tmp_path / "in")
    assert videos.find("pier") == videos.find("videos/Pier.MP4") == tmp_path / names[0]
    assert videos.find("Task/s_2/video.mp4") == tmp_path / names[3]
    for name, cause in {
        "../out.mp4": "missing",
        "s_3/video.mp4": "missing",
        "video": "could be",
    }.items():
        with pytest.raises(InputError, match=cause):
            videos.find(name)


@pytest.mark.parametrize("evidence", [["0:02", "0:08"], [2, 8], "0:02-0:08", "00:00:02 to 8s"])
def test_evidence_may_be_written_as_times(tmp_path, evidence):
    (question,), _ = load(tmp_path, [OURS | {"evidence": evidence}])
    assert question.evidence == (2, 8)


def test_evidence_that_cannot_be_read_is_told(tmp_path, caplog):
    (question,), _ = load(tmp_path, [OURS | {"evidence": "around 2"}])
    assert question.evidence is None and "around 2" in caplog.text
