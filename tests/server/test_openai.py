"""The official client, and requests in the shapes that other programs send."""

import base64
import json

import cv2
import jsonschema
import numpy as np
import openai
import pytest

from tests.server.conftest import Client, jpeg
from tests.server.test_streams import QUESTION
from tests.vlm.test_chat import REVIEW

STRICT = {"type": "json_schema", "json_schema": {"name": "r", "strict": True, "schema": REVIEW}}


def text(words):
    return {"type": "text", "text": words}


def image(data, **more):
    url = f"data:image/jpeg;base64,{base64.b64encode(data).decode()}"
    return {"type": "image_url", "image_url": {"url": url, **more}}


def user(content):
    return [{"role": "user", "content": content}]


@pytest.fixture
def client(server):
    with openai.OpenAI(
        base_url=f"{server.url}/v1", api_key=server.token, max_retries=0
    ) as official:
        official.own = server.service.site.loader.name
        yield official


def reply(client, model, content, **options):
    options = {"max_tokens": 6} | options
    done = client.chat.completions.create(model=model, messages=user(content), **options)
    return done.choices[0].message.content


def test_the_models_are_the_model_and_the_streams(client):
    assert [model.id for model in client.models.list()] == [client.own, "talk"]
    assert client.models.retrieve("talk").id == "talk"
    with pytest.raises(openai.NotFoundError, match="no model or stream named 'gpt'"):
        reply(client, "gpt", "Hi")


@pytest.mark.parametrize("name", ["talk", "own"])
def test_streaming_gives_what_the_whole_reply_does(client, name):
    request = {"model": getattr(client, name, name), "messages": user(QUESTION["question"])}
    whole = client.chat.completions.create(**request, max_tokens=5)
    *chunks, usage = client.chat.completions.create(
        **request, max_tokens=5, stream=True, stream_options={"include_usage": True}
    )
    assert (
        "".join(one.choices[0].delta.content or "" for one in chunks)
        == whole.choices[0].message.content
    )
    assert [one.choices[0].finish_reason for one in chunks[-2:]] == [None, "length"]
    assert (usage.usage, whole.usage.completion_tokens) == (whole.usage, 5)


def test_a_stream_answers_from_its_memory_and_leaves_it_unchanged(server, client):
    session = server.session("talk")
    before = session.logits("What?"), session.summary().kept
    assert reply(client, "talk", QUESTION["question"]) == session.ask(**QUESTION, max_tokens=6).text
    assert "Low tide." in reply(client, "talk", "Transcribe it.", max_tokens=256)
    jsonschema.validate(
        json.loads(reply(client, "talk", "Who?", response_format=STRICT, max_tokens=400)), REVIEW
    )
    assert np.array_equal(session.logits("What?"), before[0])
    assert session.summary().kept == before[1]


def test_pictures_sampling_and_stops_change_a_plain_reply(client):
    def about(picture, **options):
        return reply(client, client.own, [image(jpeg(picture)), text("What?")], **options)

    plain = about(1, max_tokens=12)
    assert about(1, max_tokens=12) == plain != about(2, max_tokens=12)
    assert about(1, temperature=1, seed=-1) == about(1, temperature=1, seed=-1)
    assert about(1, temperature=1, seed=1) != about(1, temperature=1, seed=2)
    stop = plain[len(plain) // 3 :][:12]
    assert about(1, max_tokens=12, stop=[stop, "\0"]) == plain.partition(stop)[0]
    assert about(1, max_tokens=12, stop=plain[-2:] + "\0") == plain


def test_frigate(client):
    assert client.models.list().data[0].max_model_len > 3800
    content = [
        text("Describe the sequence. " * 100),
        *(image(jpeg(n), detail="low") for n in range(4)),
    ]
    done = client.chat.completions.create(
        model=client.own, messages=user(content), response_format=STRICT, timeout=120
    )
    jsonschema.validate(json.loads(done.choices[0].message.content), REVIEW)
    assert done.choices[0].finish_reason == "stop"


def test_llm_vision(client):
    frames = [part for n in range(2) for part in (text(f"Frame {n}:"), image(jpeg(n)))]
    for content in ([text("Hi")], [*frames, text("Who is there?")]):
        done = client.chat.completions.create(
            model=client.own, messages=user(content), max_completion_tokens=3, top_p=0.9
        )
        assert done.usage.completion_tokens == 3


def test_home_assistant(client):
    tools = [{"type": "function", "function": {"name": "light", "parameters": {"type": "object"}}}]
    call = {"id": "1", "type": "function", "function": {"name": "light", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": "You run a home."},
        *user("Lights on."),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
    ]
    request = {"model": client.own, "messages": messages, "tools": tools, "max_tokens": 3}
    assert client.chat.completions.create(**request).choices[0].message.content
    chunks = [one.choices[0] for one in client.chat.completions.create(**request, stream=True)]
    assert (chunks[0].delta.role, chunks[-1].finish_reason) == ("assistant", "length")


def test_open_webui(server, client):
    heard = []
    server.session("talk").subscribe(heard.append)
    task = "### Task:\nGenerate a title.\n### Chat History:\n" + "USER: Who came?\n" * 200
    body = {"model": "talk", "messages": user(task), "max_tokens": 4, "metadata": {"task": "title"}}
    with Client(server.url, token=server.token) as docker:
        done = docker.post(
            "/v1/chat/completions", json=body, headers={"Host": "host.docker.internal"}
        )
    assert done.json()["choices"][0]["message"]["content"]
    assert heard == []


def test_any_json_object(client):
    written = reply(
        client, client.own, "Hi", response_format={"type": "json_object"}, max_tokens=99
    )
    assert isinstance(json.loads(written), dict)


@pytest.mark.parametrize("stream", [False, True])
def test_bad_requests_are_explained(client, stream):
    huge = cv2.imencode(".png", np.zeros((9000, 9000), np.uint8))[1].tobytes()
    nope = {"type": "json_schema", "json_schema": {"name": "r", "schema": {"type": "nope"}}}
    for content, options, cause in (
        ([image(b"junk")], {}, "is not a JPEG"),
        ([image(huge)], {}, "over the limit"),
        ([{"type": "image_url", "image_url": {"url": "data:,abcde"}}], {}, "not valid base64"),
        ([{"type": "input_audio"}], {}, "'text' or 'image_url'"),
        ("", {}, "must end with something"),
        ("word " * 9000, {}, "the context has"),
        ("x" * 50_001, {}, "the limit is 50000"),
        ("Hi", {"n": 2}, "n: Input should be 1"),
        ("Hi", {"response_format": nope}, "unrecognized type"),
    ):
        with pytest.raises(openai.BadRequestError, match=cause):
            reply(client, client.own, content, stream=stream, **options)
