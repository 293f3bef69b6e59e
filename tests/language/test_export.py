"""An exported folder, as `transformers`' Auto classes open it."""

from dataclasses import replace

import pytest
import torch
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing
from torch import nn
from torch.testing import assert_close

from annotated import Config, LanguageModel
from annotated.cli import main
from annotated.families import FamilyConfig
from annotated.imported import GPT2, Llama, without_heads
from annotated.language import CHAT_RECIPE, train_chat_model
from annotated.rewire import build
from tests.imported.tiny import GPT2_NAME, INSTRUCT
from tests.language.chatty import CHATS, FAMILIES, turns, write_model

pytestmark = pytest.mark.slow
TEXTS = [
    "ROMEO: Good morrow .",
    "  two  spaces\n\n\ta tab ",
    "Straße e\u0301 日本語 🙂 1234567",
    "",
]
MARKER = "a typed <|endoftext|> or <|im_end|>"


@torch.no_grad()
def assert_the_same(lm, folder):
    import transformers as hf

    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    model, found = hf.AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(found.values())  # no weight is missing, or left over
    template = lm.template_if_any().get("chat_template")
    for text in TEXTS if template else [*TEXTS, MARKER]:
        ids = tokenizer(text).input_ids
        assert ids == lm.tokenizer.opening + lm.tokenizer.encode(text)
        assert tokenizer.decode(ids) == lm.tokenizer.decode(ids)
    as_text = tokenizer(MARKER, split_special_tokens=True).input_ids
    assert as_text == lm.tokenizer.opening + lm.tokenizer.encode(MARKER)
    tokens = torch.randint(lm.config.vocab_size, (2, min(lm.config.max_length, 60)))
    assert_close(model(tokens).logits, lm.model(tokens), atol=0.002, rtol=0)
    assert (model.generation_config.eos_token_id or []) == lm.tokenizer.ends
    assert tokenizer.chat_template == template
    if template:
        chat = turns("Hi", "Hello", "Bye")
        ids = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
        assert ids == lm.template.ids(chat)
    again = LanguageModel.load(folder)
    assert_close(again.model(tokens), lm.model(tokens), atol=0.002, rtol=0)
    assert (again.tokenizer.start, again.tokenizer.ends) == (lm.tokenizer.start, lm.tokenizer.ends)


def test_the_shipped_model_by_the_command(tmp_path, capsys):
    assert main(["export", "shakespeare", str(tmp_path)]) == 0
    assert capsys.readouterr().out == f"{tmp_path}\n"
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1
    assert_the_same(LanguageModel.load("shakespeare"), tmp_path)


def test_a_readers_model_with_grouped_keys_and_an_ablated_head(lm, tmp_path):
    lm = lm.with_model(without_heads(lm.model, [(1, 2)]))
    lm.export(tmp_path / "out")
    assert_the_same(lm, tmp_path / "out")


@pytest.mark.parametrize("family", [*FAMILIES.values(), {"kind": "gpt2"}], ids=[*FAMILIES, "gpt2"])
def test_a_tuned_model_of_each_family(tmp_path, family):
    base, recipe = write_model(tmp_path / "base", **family), replace(CHAT_RECIPE, steps=2)
    train_chat_model(CHATS, tmp_path / "tuned", start_from=base, lora=2, recipe=recipe, watch=id)
    lm = LanguageModel.load(tmp_path / "tuned")
    lm.export(tmp_path / "out")
    assert_the_same(lm, tmp_path / "out")


def test_a_token_that_opens_every_text_still_does(tmp_path):
    path = str(write_model(tmp_path / "base", template=None) / "tokenizer.json")
    tokenizer = Tokenizer.from_file(path)
    opening = [("<|im_start|>", 256)]
    tokenizer.post_processor = TemplateProcessing("<|im_start|> $A", special_tokens=opening)
    tokenizer.save(path)
    lm = LanguageModel.load(tmp_path / "base")
    lm.export(tmp_path / "out")
    assert lm.tokenizer.opening == [256]
    assert_the_same(lm, tmp_path / "out")


@pytest.mark.parametrize("name", [GPT2_NAME, INSTRUCT])
def test_published_models(published, tmp_path, name):
    lm = LanguageModel.load(published(name))
    lm.export(tmp_path)
    assert_the_same(lm, tmp_path)


def test_what_the_format_cannot_hold_is_named_and_nothing_is_written(lm, trained, tmp_path):
    class Mine(Llama):
        pass

    own_part = LanguageModel.load(trained)
    own_part.model.stack.layers[1].feed_forward = nn.Identity()
    post_norm = Config(300, 16, 2, 16, 1, activation="gelu", positions="learned")
    with_biases = FamilyConfig(300, 16, 2, 16, 1, biases=True)
    for model, named in [
        (own_part, "stack.layers.1.feed_forward"),
        (LanguageModel.load(trained, model=Mine), "class Mine"),
        (LanguageModel(GPT2(post_norm), lm.tokenizer), "norm = 'post'"),
        (LanguageModel(build(Llama, with_biases), lm.tokenizer), "as Qwen2's tokenizer"),
        (LanguageModel(build(Llama, replace(with_biases, window=4)), lm.tokenizer), "both mistral"),
        (lm.with_int8(), "float32"),
    ]:
        with pytest.raises(ValueError, match=named):
            model.export(tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_it_never_overwrites(lm, tmp_path):
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(FileExistsError, match="not empty"):
        lm.export(tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
