import pytest

from corecall.capture.network import FOLDER, MAX_TOKENS, Network, passage_tokens
from corecall.errors import ModelError
from corecall.models import onnx


@pytest.fixture(scope="module")
def tokenizer():
    return onnx.load(FOLDER / "reader.onnx", FOLDER / "tokenizer.json")[0]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I don’t eat gluten—it’s £4.50 more, “sadly”… (really!)",
        "Zoë's café\u00a0«Olé» 東京 ok😀 snake_case\tC++",
    ],
)
def test_a_passage_has_the_tokens_that_the_model_was_trained_on(tokenizer, text):
    tokens, places = passage_tokens(tokenizer, text)
    assert tokens.ids == tokenizer.encode(text).ids
    assert len(places) == len(tokens.ids)


def test_each_token_is_placed_in_its_word_or_mark(tokenizer):
    text = "No  warfarin,\nok"
    _, places = passage_tokens(tokenizer, text)
    pieces = [text[start:end] for start, end in places[1:-1]]
    assert list(dict.fromkeys(pieces)) == ["No", "warfarin", ",", "\n", "ok"]
    assert pieces.count("warfarin") > 1


def test_a_long_passage_is_cut_and_still_closed(tokenizer):
    tokens, places = passage_tokens(tokenizer, "a " * 1000)
    assert len(tokens.ids) == len(places) == MAX_TOKENS
    assert tokens.ids[-1] == tokenizer.encode("").ids[-1]


def test_a_damaged_reader_says_to_install_again(tmp_path):
    with pytest.raises(ModelError, match="Install Corecall again"):
        Network(tmp_path)
