"""Llama 3, Mistral, Qwen2 and Qwen3 against `transformers`, on tiny random configurations."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from annotated import LanguageModel, widgets
from annotated.attention import attention
from annotated.cache import CachedStack, choose_next_token
from annotated.fast import fast_twin
from annotated.imported import Llama, attention_weights, load_llama
from annotated.language import CHAT_RECIPE, TEXT_RECIPE, train_chat_model, train_language_model
from annotated.language.engine import QuickLlama
from annotated.probing import with_parts
from tests.language.chatty import CHATS, FAMILIES, turns, write_model
from tests.language.small import TEXT

pytestmark = pytest.mark.slow
TOKENS = torch.randint(256, (2, 40), generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module", params=FAMILIES)
def folder(request, tmp_path_factory):
    return write_model(tmp_path_factory.mktemp(request.param), **FAMILIES[request.param])


def theirs(folder):
    import transformers as hf

    return hf.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").eval()


@torch.no_grad()
def test_logits_and_weights_with_every_cache_and_past_the_window(folder):
    model, wanted = LanguageModel.load(folder).model, theirs(folder)(TOKENS, output_attentions=True)
    for each in (model, fast_twin(model)):
        assert_close(each(TOKENS), wanted.logits, atol=1e-4, rtol=0)
    weights = torch.stack(wanted.attentions, dim=1)
    assert_close(attention_weights(model, TOKENS), weights, atol=1e-4, rtol=0)
    for next_token in (CachedStack(model), choose_next_token(model), QuickLlama(model)):
        assert isinstance(next_token, CachedStack)
        for length in (3, 4, 15, *range(16, 41)):
            got = next_token(TOKENS[:, :length], torch.arange(2))
            assert_close(got, wanted.logits[:, length - 1].log_softmax(-1), atol=1e-4, rtol=0)


def test_the_gradients(folder):
    ours, peer = LanguageModel.load(folder).model.requires_grad_(), theirs(folder)
    for logits in (ours(TOKENS), peer(TOKENS).logits):
        logits.square().mean().backward()
    assert all(parameter.grad is not None for parameter in ours.parameters())
    assert_close(ours.table.weight.grad, peer.get_input_embeddings().weight.grad, atol=1e-4, rtol=0)


def test_a_readers_linear_layer_stays(folder):
    class Mine(nn.Linear):
        pass

    def make(config):
        model = Llama(config)
        model.stack.layers[0].self_attention.w_q.__class__ = Mine
        return model

    assert type(load_llama(folder, make).stack.layers[0].self_attention.w_q) is Mine


def test_the_difference_matters_to_these_tokens(folder):
    model = LanguageModel.load(folder).model
    plain = type(model)(model.config)  # with none of the family's parts
    plain.load_state_dict(model.state_dict(), strict=False)
    assert (plain.eval()(TOKENS) - model(TOKENS)).abs().max() > 0.1


def test_it_chats_and_opens_in_the_explorer(folder):
    lm = LanguageModel.load(folder)
    ids = torch.tensor([lm.template.ids(turns("Hi"))])
    written = theirs(folder).generate(ids, max_new_tokens=12, do_sample=False)[0, ids.size(1) :]
    wanted = "".join(lm.tokenizer.decode_as_they_come([0], written[written != 257].tolist()))
    assert lm.chat("Hi", max_tokens=12) == wanted
    widget = widgets.stack_explorer(lm.model, lm.tokenizer, "Longer than the window", layer=1)
    widget.set(off=True)
    assert widget.error is None and widgets.logit_lens(lm, "Hello").error is None


def test_int8_keeps_the_parts_and_the_loop(folder):
    model = LanguageModel.load(folder).model
    small = LanguageModel.load(folder).with_int8().model
    wanted, rows = model(TOKENS)[:, -1].log_softmax(-1), torch.arange(2)
    for next_token in (QuickLlama(small), CachedStack(small)):
        assert (next_token(TOKENS, rows) - wanted).abs().mean() < 0.1


def test_its_adapter_gives_the_same_logits_in_peft(folder, tmp_path):
    import peft

    recipe = replace(CHAT_RECIPE, steps=3, warmup=1, rate=0.02)
    train_chat_model(CHATS, tmp_path, start_from=folder, lora=2, recipe=recipe, watch=id)
    tuned = LanguageModel.load(tmp_path).model(TOKENS)
    wanted = peft.PeftModel.from_pretrained(theirs(folder), tmp_path)(TOKENS).logits
    assert_close(tuned, wanted, atol=2e-4, rtol=0)
    assert not torch.allclose(tuned, load_llama(folder)(TOKENS), atol=0.01)


def test_it_trains_on_a_text_and_its_folder_keeps_the_parts(folder, tmp_path):
    lm = LanguageModel.load(folder)
    lm.save(tmp_path / "saved")
    assert torch.equal(LanguageModel.load(tmp_path / "saved").model(TOKENS), lm.model(TOKENS))
    for steps in (1, 2):
        recipe = replace(TEXT_RECIPE, steps=steps, batch_tokens=99)
        options = {"start_from": folder, "resume": True, "recipe": recipe, "watch": id}
        train_language_model(TEXT[:2000], tmp_path / "trained", **options)
    assert LanguageModel.load(tmp_path / "trained").config == lm.config


def test_a_new_attention_function_does_not_silently_drop_the_parts(folder):
    with pytest.raises(ValueError, match="parts that Llama's lacks"):
        with_parts(load_llama(folder), attention=attention)


def test_mistrals_window_is_there_unless_it_is_switched_off(tmp_path):
    path = write_model(tmp_path, "mistral", sliding_window=None) / "config.json"
    assert not hasattr(load_llama(tmp_path).config, "window")
    path.write_text(path.read_text().replace('"sliding_window": null,', ""))
    assert load_llama(tmp_path).config.window == theirs(tmp_path).config.sliding_window
