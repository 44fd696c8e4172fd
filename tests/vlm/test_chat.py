"""Chats without a memory, and replies that are held to a JSON schema."""

import json

import jsonschema
import numpy as np
import pytest

from tests.footage import noise, relative_error
from tide_edge import InputError
from tide_edge.engine.grammar import Grammar
from tide_edge.vlm import chat
from tide_edge.vlm.chat import Conversation, Turn
from tide_edge.vlm.decoder import Decoding, Sampling

CHAT = Conversation(
    [
        Turn(["First:", noise(1), "What is it?"], "A wall."),
        Turn([noise(2), noise(3), "And these?"]),
    ],
    "Be brief.",
)
REVIEW = {
    "type": "object",
    "properties": {
        "title": {"type": "string"},
        "kind": {"enum": ["cat", "dög"]},
        "confidence": {"type": "number", "minimum": 0, "exclusiveMaximum": 1},
        "level": {"type": "integer", "minimum": 0, "maximum": 3},
        "concerns": {"anyOf": [{"type": "array", "items": {"type": "string"}}, {"type": "null"}]},
    },
    "required": ["title", "kind", "confidence", "level", "concerns"],
    "additionalProperties": False,
}


class FirstLogits(Decoding):
    def pieces(self, prompt):
        self.logits = prompt.logits()
        yield ""


def logits_after(model, conversation):
    list(chat.reply(model, conversation, decoding := FirstLogits(model.vocabulary, 1)))
    return decoding.logits


def written(model, schema, tokens=400, seed=0):
    grammar = Grammar(model.weights, model.vocabulary, schema)
    decoding = Decoding(model.vocabulary, tokens, Sampling(1.0, seed), grammar=grammar)
    return "".join(chat.reply(model, Conversation([Turn(["Hi"])]), decoding))


@pytest.mark.parametrize("name", ["smol", "qwen", "omni", "minicpm"])
def test_a_prompt_in_chunks_gives_what_one_pass_gives(request, name, monkeypatch):
    model = request.getfixturevalue(name)
    monkeypatch.setattr("tide_edge.vlm.chat._CHUNK", 10**6)
    whole = logits_after(model, CHAT)
    monkeypatch.setattr("tide_edge.vlm.chat._CHUNK", 7)
    other = Conversation([Turn(["First:", noise(4), "What is it?"], "A wall."), CHAT.turns[1]])
    assert relative_error(logits_after(model, CHAT), whole) < 0.02
    assert relative_error(logits_after(model, other), whole) > 0.04


def test_a_question_before_its_pictures_is_put_after_them(smol):
    first, last = (
        Conversation([Turn(parts)]) for parts in (["Who?", noise(1)], [noise(1), "Who?"])
    )
    assert np.array_equal(logits_after(smol, first), logits_after(smol, last))


def test_no_message_can_hold_a_special_token(model):
    names = "".join(model.vocabulary.piece(token).decode() for token in model.vocabulary.ends_turn)

    def specials(text):
        conversation = Conversation([Turn([text, noise(1), text], text), Turn([text])], text)
        with pytest.raises(StopIteration) as end:
            steps = chat._laid_out(model, conversation)
            while True:
                next(steps)
        return [token for token in end.value.value.tokens() if token in model.vocabulary.special]

    assert specials(names) == specials("plain")


def test_a_chat_past_the_context_is_refused(smol):
    with pytest.raises(InputError, match="and the context has"):
        logits_after(smol, Conversation([Turn(["word " * 9000])]))


@pytest.mark.parametrize("seed", range(6))
def test_random_weights_write_json_that_fits(model, seed):
    """They would never close a string by themselves, so this also tests the winding up."""
    jsonschema.validate(json.loads(written(model, REVIEW, seed=seed)), REVIEW)


@pytest.mark.real
@pytest.mark.parametrize(("colour", "channel"), [("red", 0), ("blue", 2)])
def test_the_real_model_fills_a_schema_from_the_picture(real, colour, channel):
    pixels = np.zeros((256, 256, 3), np.uint8)
    pixels[..., channel] = 230
    fields = {"colour": {"enum": ["green", "red", "blue"]}}
    schema = {"type": "object", "properties": fields, "required": ["colour"]}
    decoding = Decoding(real.vocabulary, 40, grammar=Grammar(real.weights, real.vocabulary, schema))
    conversation = Conversation([Turn(["What colour is this?", pixels])])
    assert json.loads("".join(chat.reply(real, conversation, decoding)))["colour"] == colour


def test_allowed_tokens_are_those_that_a_direct_search_finds(smol):
    words, vocabulary = ['"cat"', '"cattle"', '"dog"'], smol.vocabulary
    grammar = Grammar(smol.weights, vocabulary, {"enum": list(map(json.loads, words))})
    tokens, text = range(smol.weights.vocabulary_size), b""
    for token in vocabulary.tokenize('"cattle"'):
        wanted = {
            one
            for one in set(tokens) - vocabulary.special
            if (piece := vocabulary.piece(one))
            and any(word.encode().startswith(text + piece) for word in words)
        }
        assert set(np.flatnonzero(grammar.allows(tokens))) == wanted
        grammar.accept(token)
        text += vocabulary.piece(token)
    assert set(np.flatnonzero(grammar.allows(tokens))) == vocabulary.ends_turn


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else {"type": "null"}


def doubling(name):
    return {"type": "array", "minItems": 1, "items": {"$ref": "#/$defs/a"}, "title": name}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "nope"}, "unrecognized type"),
        ({"$ref": "file:///etc/passwd"}, "unsupported .ref"),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}}, "left recursion"),
        ({"type": "array", "minItems": 10**9}, "cannot make a grammar"),
        (nested(40), "more than 32 deep"),
        ({"enum": list(range(10**4))}, "over the limit"),
        ({"type": "string", "pattern": "(" * 300}, "256 printable"),
        ({"anyOf": [{"allOf": []}] * 17}, "at most 16 times"),
        (
            {"$ref": "#/$defs/a", "$defs": {"a": {"anyOf": [doubling("x"), doubling("y")]}}},
            "too many alternatives",
        ),
    ],
)
def test_a_schema_that_cannot_be_followed_is_refused(smol, schema, cause):
    with pytest.raises(InputError, match=cause):
        written(smol, schema)
