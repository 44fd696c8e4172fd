"""The presets and the public benchmarks, on small folders laid out as those are published."""

import csv
import json

import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.commands import assert_refused, model_flags
from tests.footage import hiss, noise, write_media
from tide_edge import InputError
from tide_edge.engine import system
from tide_edge.evaluation import asker, journal
from tide_edge.evaluation.evaluate import plan
from tide_edge.evaluation.questions import load_questions
from tide_edge.evaluation.videos import Videos
from tide_edge.memory.working_memory import WorkingMemory

OPTIONS = ["A. a kite", "B. gulls", "C. a plane", "D. a ball"]
# The task in a JSON file's video names, in a CSV file's ids, and the zip file that has sample 2.
TASKS = [
    ("real", "Real-Time Visual Understanding", "Real-Time Visual Understanding_1-50"),
    ("sqa", "Sequential_Question_Answering", "Sequential Question Answering_1-25"),
    ("Scene_Understanding_1-25", "Scene Understanding", "Scene Understanding_1-25"),
    (
        "Misleading_Context_Understanding",
        "Misleading Context Recognition",
        "Misleading Context Understanding",
    ),
]
LAYOUTS = {
    "as its README says": lambda short, zipped: (
        f"data/{short if short.islower() else f'omni/{zipped}'}/sample_2/video.mp4"
    ),
    "each zip in its own folder": lambda _, zipped: f"{zipped}/sample_2/video.mp4",
    "after its script": lambda short, _: f"src/data/videos/sample_2_{short}.mp4",
}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def film(path, seconds=8, seed=0):
    """Half of it is still and all of it has sound, which our own defaults would skip and hear."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = (noise(seed + min(index, seconds)) for index in range(2 * seconds))
    cues = [(1, 2, "A subtitle.")]
    return write_media(path, frames, 2, hiss(seed, seconds * 16000), cues=cues, format="matroska")


def streaming_json(folder, short):
    questions = [
        {"task_type": short, "question": f"Which {n}?", "time_stamp": f"00:00:0{2 * n}"}
        | {"answer": "ABCD"[n], "options": OPTIONS}
        for n in (1, 2, 3)
    ]
    rows = [{"questions": [q], "video_path": f"./videos/sample_2_{short}.mp4"} for q in questions]
    return put(folder / f"src/data/questions_{short}.json", [rows] if short == "sqa" else rows)


def streaming_csv(folder, task):
    with put(folder / f"StreamingBench/{task}.csv", "").open("w", newline="") as file:
        rows = [(f"{task}_sample_2_{n}", task, "Which?", "00:00:04", "B", OPTIONS) for n in (1, 2)]
        header = ("question_id", "task_type", "question", "time_stamp", "answer", "options")
        csv.writer(file).writerows([header, *rows])
    return folder / f"StreamingBench/{task}.csv"


@pytest.fixture
def seen(monkeypatch):
    """The segments that were stored, the questions put, and the kernels in use."""
    seen = {"segments": [], "asked": [], "kernels": set()}
    store, build = WorkingMemory.store, asker.build_prompt

    def noting(memory, segment):
        seen["segments"].append(segment)
        seen["kernels"].add(system.has_cpu_kernels())
        return store(memory, segment)

    def building(model, *arguments, **options):
        unit = build(model, *arguments, **options)
        tokens = (token for span in unit.spans for token in span.tokens)
        seen["asked"].append(b"".join(map(model.vocabulary.piece, tokens)).decode())
        return unit

    monkeypatch.setattr(WorkingMemory, "store", noting)
    monkeypatch.setattr(asker, "build_prompt", building)
    return seen


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("form", ["json", "csv"])
def test_each_streamingbench_question_gets_its_own_video_or_none(tmp_path, layout, form):
    videos = [put(tmp_path / LAYOUTS[layout](short, zipped), zipped) for short, _, zipped in TASKS]
    put(tmp_path / "__MACOSX/real/sample_2/video.mp4", "junk")
    files = [
        streaming_json(tmp_path, short) if form == "json" else streaming_csv(tmp_path, task)
        for short, task, _ in TASKS
    ]
    questions, skipped = load_questions(files)
    assert not skipped
    assert [bool(question.history) for question in questions].count(True) == 1 + (form == "json")
    assert [job.path for job in plan(questions, questions, tmp_path)[0]] == videos

    for video in videos[:1] + videos[2:]:
        video.unlink()
    real = load_questions(files[:1])[0]
    with pytest.raises(InputError, match=r"none of the 1 videos.*missing"):
        plan(real, real, tmp_path)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["sample_2/video.mp4"], ["Emotion Recognition/sample_2/video.mp4"]),
        (["cats/1.mp4"], ["dogs/1.mp4"]),
        (["cats/intro.mp4", "dogs/other.mp4"], ["dogs/intro.mp4"]),
        (["intro.mp4"], ["dogs/intro.mp4", "cats/intro.mp4"]),
        (["a/x/intro.mp4", "b/y/intro.mp4"], ["c/x/intro.mp4"]),
    ],
)
def test_a_video_is_never_matched_by_a_guess(tmp_path, files, names):
    for name in files:
        put(tmp_path / name, name)
    with pytest.raises(InputError, match="missing"):
        Videos(tmp_path, names).find(names[0])


def test_zip_files_are_pointed_out(tmp_path):
    put(tmp_path / "Emotion Recognition.zip", "PK")
    questions = load_questions([streaming_json(tmp_path, "real")])[0]
    with pytest.raises(InputError, match="unzip"):
        plan(questions, questions, tmp_path)


def test_the_omnitide_preset_on_streamingbench(records, tmp_path, seen):
    for seed, (short, _, zipped) in enumerate(TASKS[:2]):
        film(tmp_path / LAYOUTS["as its README says"](short, zipped), seed=100 * seed)
    files = [streaming_json(tmp_path, short) for short in ("real", "sqa")]
    words = ["--preset", "omnitide", "--videos", tmp_path, *model_flags("minicpm-o-small")]
    had_kernels = system.has_cpu_kernels()
    (record,) = records("eval", *files, *words, "--budget", 150)
    results = {result["label"]: result for result in record["results"]}
    assert list(results) == ["omnipick", "fifo", "window", "sinks", "deltas", "full"]
    assert all(result["score"]["questions"] == 6 for result in results.values())
    assert results["deltas"]["settings"]["signal"] == "h2o"
    assert results["fifo"]["peak_cells"] <= 150 < results["full"]["peak_cells"]
    assert all(one.sound is not None and not one.words for one in seen["segments"])
    assert not any(picture.is_repeat for one in seen["segments"] for picture in one.pictures)
    assert (seen["kernels"], system.has_cpu_kernels()) == ({False}, had_kernels)

    real, sequential = seen["asked"][2], seen["asked"][-1]
    assert "Which 1?" not in real
    assert "At 00:02 the question was: Which 1?\nThe answer: gulls\nAt 00:04" in sequential
    assert "a plane\n\nQuestion: Which 3?" in sequential


def test_the_deltas_preset_on_mlvu(records, tmp_path, seen):
    files = []
    for seed, task in enumerate(("1_plotQA", "7_topic_reasoning")):
        film(tmp_path / f"MLVU/video/{task}/movie_1.mp4", seed=100 * seed)
        row = {"video": "movie_1.mp4", "question": f"{task}?", "question_type": task}
        row |= {"duration": 8, "candidates": ["x", "y"], "answer": "y"}
        files.append(put(tmp_path / f"MLVU/json/{task}.json", [row]))
    words = ["--preset", "deltas", "--videos", tmp_path, *model_flags("qwen3.5-small")]
    words += ["--image-tokens", 12]
    (record,) = records("eval", *files, *words, "--budget", 100, "--results", tmp_path / "r.jsonl")
    signals = ["drift", "uniform", "snapkv", "key-norm", "keydiff", "tar", "value-norm", "hola"]
    assert [one["label"] for one in record["results"]] == [f"deltas signal={s}" for s in signals]
    assert all(result["score"]["questions"] == 2 for result in record["results"])
    runs = journal.read_runs(tmp_path / "r.jsonl")
    assert len({run.fingerprint for run in runs}) == 2
    assert {run.units for run in runs} == {8}
    assert not any(one.words or one.sound is not None for one in seen["segments"])
    assert not any("seconds>" in text for text in seen["asked"])


def test_mlvus_parquet_form(tmp_path):
    row = {"video_name": "needle_1.mp4", "question": "Who?\n(A) B\n(B) A\n", "task_type": "needle"}
    table = pyarrow.Table.from_pylist([row | {"candidates": ["B", "A"], "answer": "B"}])
    pyarrow.parquet.write_table(table, tmp_path / "test.parquet")
    ((one,), _) = load_questions([tmp_path / "test.parquet"])
    assert (one.video, one.text, one.options, one.answer) == ("needle_1.mp4", "Who?", ("B", "A"), 1)


def lines_of(path):
    return list(map(json.loads, path.read_text().splitlines()))


def test_svbench_is_answered_in_the_form_that_its_judges_read(records, cli, tmp_path, seen):
    root, out = tmp_path / "SVBench", tmp_path / "out"
    film(root / "Video/-abc.mp4")
    chains = [
        {"chain": {"questions": ["Who?", "Why?"], "answers": ["A man.", "Joy."]}},
        {},
        {"chain": {"questions": ["And now?"], "answers": ["He left."]}},
    ]
    times = [{"qac_timestamps_start": end - 3, "qac_timestamps_end": end} for end in (3, 5, 7)]
    chains = [chain and chain | time for chain, time in zip(chains, times, strict=True)]
    put(root / "Dialogue/Dialogue_EN/-abc.json", chains)
    table = "Video_Name,Sort_of_Set,Path_of_Dialogue\n-abc,test,"
    meta = put(
        root / "Meta/Meta_EN/meta_test.csv", f"{table}SVBench/Dialogue/Dialogue_EN/-abc.json"
    )
    path = {"questions": ["Who?", "Then?"], "answers": ["a", "b"], "timestamps": [[0, 3], [4, 7]]}
    paths = put(root / "Streaming/Streaming_EN/Path/-abc.json", [path, path])
    words = [meta, paths, "--videos", root, *model_flags("minicpm-o-small"), "--max-tokens", 3]
    assert "--answers has it answered" in cli("eval", *words)[2]

    words += ["--preset", "omnitide", "--policy", "omnipick,fifo", "--budget", 150]
    (record,) = records("eval", *words, "--answers", out, "--results", tmp_path / "r.jsonl")
    assert [(one["written"], one["score"]) for one in record["results"]] == [(7, None)] * 2
    assert "The answer: Joy.\n\nAnd now?" in "".join(seen["asked"])
    assert max(text.count("The answer:") for text in seen["asked"] if "Then?" in text) == 1
    first, empty, last = json.loads((out / "fifo/svbench/-abc.json").read_text())
    said = [line["answer"] for line in lines_of(out / "fifo/answers.jsonl")]
    assert any(said)
    assert first == {
        "questions": ["Who?", "Why?"],
        "gt_answers": ["A man.", "Joy."],
        "answers": said[:2],
    }
    assert (empty, last["answers"]) == ({}, said[2:3])
    assert len(json.loads((out / "omnipick/svbench-streaming/-abc.json").read_text())) == 2

    records("eval", meta, paths, "--merge", tmp_path / "r.jsonl", "--answers", tmp_path / "again")
    assert lines_of(tmp_path / "again/fifo/answers.jsonl") == lines_of(out / "fifo/answers.jsonl")


def test_livesports_is_watched_from_begin_to_end_and_never_heard(records, tmp_path, seen):
    for name, seconds in (("match", 12), ("cut", 4), ("other", 8)):
        film(tmp_path / f"videos/{name}.mp4", seconds, seed=seconds)
    events = [("match", 1, 2.0), ("match", 2, 8.0), ("cut", 3, 300.5), ("other", 4, 50.0)]
    rows = [
        {"video": f"videos/{name}.mp4", "video_id": name, "event_id": event, "begin": begin}
        | {"end": begin + 4, "event_title": "Final", "preasr_text": "Off they go"}
        | {"event_asr_text": "Goal!"}
        for name, event, begin in events
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "test.parquet")
    words = ["--videos", tmp_path, *model_flags("minicpm-o-small"), "--max-tokens", 3]
    words += ["--preset", "omnitide", "--policy", "omnipick", "--answers", tmp_path / "out"]
    (record,) = records("eval", tmp_path / "test.parquet", *words)
    assert "neither holds nor is" in record["missing_videos"][0]["reason"]
    lines = lines_of(tmp_path / "out/omnipick/livesports.jsonl")
    assert [(one["video_id"], one["event_id"], one["begin"]) for one in lines] == events[:3]
    assert all(isinstance(line["pred"], str) for line in lines)
    assert {2, 8, 0} <= {one.t0 for one in seen["segments"]} <= {0, 1, 2, 3, 4, 5, 8, 9, 10, 11}
    assert not any(one.words or one.sound is not None for one in seen["segments"])
    assert all("Off they go" in text and "Goal!" not in text for text in seen["asked"])


@pytest.mark.parametrize("archive", [[], ["--archive"]])
def test_our_own_free_form_questions_and_a_long_dialogue(records, tmp_path, video, seen, archive):
    asked = {"video": video.name, "time": 3}
    rows = [
        asked | {"question": "Why?"},
        asked | {"question": "So?", "options": "x|y", "answer": 1},
    ]
    rows += [asked | {"question": f"{n}?", "answer": "z " * 150, "dialogue": "d"} for n in range(4)]
    words = ["--videos", video.parent, *model_flags(), "--max-tokens", 3, *archive]
    (record,) = records("eval", put(tmp_path / "q.json", rows), *words, "--answers", tmp_path)
    (result,) = record["results"]
    assert (result["written"], result["score"]["questions"], result["unanswered"]) == (5, 1, {})
    assert [f"was: {n}?" in seen["asked"][-1] for n in range(3)] == [False, True, True]
    assert lines_of(tmp_path / "tide/answers.jsonl")[0]["question"] == "Why?"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--preset", "mine"], "unknown preset"),
        (["--preset", "deltas", "--archive"], "turns the archive off"),
        (["--preset", "deltas"], "needs Gated DeltaNet layers"),
    ],
)
def test_bad_usage(cli, tmp_path, video, words, cause):
    row = {"video": video.name, "question": "So?", "options": "x|y", "answer": 1}
    common = [put(tmp_path / "q.json", [row]), "--videos", video.parent, *model_flags()]
    code, out, err = cli("eval", *common, *words)
    assert_refused((code, out, err.splitlines()[-1]), cause)


VALUES = st.recursive(
    st.none() | st.integers(-2, 9) | st.floats() | st.text("a1:", max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("questions"), inner),
    max_leaves=4,
)
JUDGED = [
    {"chain": {"questions": ["Who?"], "answers": ["He."]}, "qac_timestamps_end": 3},
    {"questions": ["Who?"], "answers": ["He."], "timestamps": [[0, 3]]},
    {"video": "a.mp4", "video_id": "a", "event_id": 1, "begin": 1, "end": 2, "preasr_text": ""},
]


@settings(max_examples=150)
@given(st.sampled_from(JUDGED), st.data())
def test_no_damaged_record_of_a_judged_benchmark_costs_the_others(tmp_path, record, data):
    change = data.draw(st.dictionaries(st.sampled_from(list(record)), VALUES, max_size=2))
    questions, _ = load_questions(
        [put(tmp_path / "a.json", [record, record | change])], free_form=True
    )
    assert questions[0].place
    assert all(question.text for question in questions)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("Video_Name,Set,Path_of_Dialogue\na,test,", "line 2 of .* names no dialogue"),
        ("Video_Name,Set,Source\na,test,b", "header that has path_of_dialogue"),
    ],
)
def test_svbenchs_list_of_videos_must_name_their_dialogues(tmp_path, table, cause):
    with pytest.raises(InputError, match=cause):
        load_questions([put(tmp_path / "meta_test.csv", table)])
