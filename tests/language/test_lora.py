"""Our LoRA is `peft`'s, and each reads the other's adapters."""

import json
import shutil

import peft
import pytest
import torch
import transformers as hf
from torch.testing import assert_close

from annotated import LanguageModel, Translator
from annotated.imported import Unavailable
from annotated.language.lora import add_lora, lora_layers, merge_lora
from annotated.language.windows import Batch, next_token_loss
from tests.language.chatty import write_model

TOKENS = torch.arange(24).view(2, 12) * 7
CLOSE = {"atol": 1e-3, "rtol": 1e-3}


def adapted(folder, chosen=lambda name: True):
    lm = LanguageModel.load(folder, "cpu")
    lm = lm.with_model(add_lora(lm.model, 3, chosen))
    for layer in lora_layers(lm.model).values():
        torch.nn.init.normal_(layer.b.weight, std=0.05)
    return lm


def test_a_new_adapter_changes_nothing_and_is_all_that_learns(chat_folder):
    model = LanguageModel.load(chat_folder, "cpu").model
    tuned = add_lora(model, 2)
    assert torch.equal(tuned(TOKENS), model(TOKENS)) and not lora_layers(model)
    learning = {name[-8:] for name, p in tuned.named_parameters() if p.requires_grad}
    assert learning == {"a.weight", "b.weight"} and len(lora_layers(tuned)) == 14


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
def test_peft_opens_our_adapter_and_finds_the_same_logits_and_gradients(kind, tmp_path):
    base = write_model(tmp_path / "base", kind)
    lm = adapted(base, lambda name: kind == "llama" or name[-1] in "o12")
    lm.save_adapter(tmp_path / "adapter", base)
    model = hf.AutoModelForCausalLM.from_pretrained(base)
    theirs = peft.PeftModel.from_pretrained(model, tmp_path / "adapter", is_trainable=True).eval()
    logits = lm.model(TOKENS)
    assert_close(theirs(TOKENS).logits, logits, **CLOSE)
    assert_close(merge_lora(lm.model)(TOKENS), logits, **CLOSE)
    assert_close(LanguageModel.load(tmp_path / "adapter", "cpu").model(TOKENS), logits, **CLOSE)
    assert (LanguageModel.load(base, "cpu").model(TOKENS) - logits).abs().max() > 0.1

    loss, count = next_token_loss(lm.model, Batch(TOKENS[:, :-1], TOKENS[:, 1:]))
    (loss / count + theirs(TOKENS, labels=TOKENS).loss).backward()
    norms = [
        torch.stack([p.grad.norm() for p in each.parameters() if p.requires_grad]).sort().values
        for each in (lm.model, theirs)
    ]
    assert_close(*norms, **CLOSE)


@pytest.mark.parametrize("kind", ["llama", "gpt2"])
@pytest.mark.parametrize("rslora", [False, True])
@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_we_open_pefts_adapter(kind, rslora, tmp_path):
    model = hf.AutoModelForCausalLM.from_pretrained(write_model(tmp_path / "base", kind))
    config = peft.LoraConfig(r=4, lora_alpha=3, use_rslora=rslora, init_lora_weights=False)
    theirs = peft.get_peft_model(model, config).eval()
    theirs.save_pretrained(tmp_path / "adapter")
    ours = LanguageModel.load(tmp_path / "adapter", "cpu")
    assert_close(ours.model(TOKENS), theirs(TOKENS).logits, **CLOSE)


@pytest.fixture
def adapter(chat_folder, tmp_path):
    adapted(chat_folder).save_adapter(tmp_path / "adapter", chat_folder)
    return tmp_path / "adapter"


def edit(adapter, **changes):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({"use_dora": True}, "use_dora"),
        ({"alpha_pattern": {"q_proj": 2}}, "alpha_pattern"),
        ({"init_lora_weights": "pissa"}, "pissa"),
        ({"peft_type": "IA3"}, "only .LORA. works"),
        ({"r": 5}, "other sizes"),
        ({"r": None}, "does not give r"),
        ({"base_model_name_or_path": "shakespeare"}, "other sizes"),
    ],
)
def test_an_adapter_that_we_do_not_compute_is_refused(adapter, changes, says):
    edit(adapter, **changes)
    with pytest.raises(ValueError, match=says):
        LanguageModel.load(adapter)


def test_an_adapter_whose_model_is_not_to_be_had(adapter, tmp_path):
    edit(adapter, base_model_name_or_path=str(tmp_path / "gone"))
    with pytest.raises(Unavailable, match="if it has moved"):
        LanguageModel.load(adapter)
    edit(adapter, base_model_name_or_path=str(adapter))
    with pytest.raises(ValueError, match="an adapter too"):
        LanguageModel.load(adapter)


def test_an_adapter_opens_from_any_directory(chat_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lm = adapted(shutil.copytree(chat_folder, "base"))
    lm.save_adapter("adapter", "base")
    monkeypatch.chdir("adapter")
    assert LanguageModel.load(".", "cpu").chat("Hi", 9) == lm.chat("Hi", 9)


def test_an_adapter_is_not_overwritten_nor_taken_for_a_translator(adapter, chat_folder):
    with pytest.raises(FileExistsError):
        adapted(chat_folder).save(adapter)
    with pytest.raises(ValueError, match="no translator"):
        Translator.load(adapter)


def test_a_whole_model_saved_over_an_adapter_is_the_one_that_opens(adapter, chat_folder):
    other = adapted(chat_folder)
    other.save(adapter, overwrite=True)
    assert_close(LanguageModel.load(adapter, "cpu").model(TOKENS), other.model(TOKENS), **CLOSE)


@pytest.mark.parametrize("rank", [0, -1, 33, 2.0])
def test_a_bad_rank(chat_folder, rank):
    with pytest.raises(ValueError, match="from 1 to 32"):
        add_lora(LanguageModel.load(chat_folder).model, rank)


def test_an_adapter_says_when_its_base_has_changed(tmp_path, capsys):
    (lm := LanguageModel.load("shakespeare", "cpu")).save(base := tmp_path / "base")
    adapted(base).save_adapter(tmp_path / "adapter", base)
    for changed in (False, True):
        LanguageModel.load(tmp_path / "adapter")
        assert ("has changed" in capsys.readouterr().err) == changed
        lm.model.table.weight.data += 1
        lm.save(base, overwrite=True)


def test_nothing_is_written_that_would_not_open(adapter, chat_folder, tmp_path):
    gpt2 = write_model(tmp_path / "gpt2", "gpt2")
    for base, says in {adapter: "is an adapter", gpt2: "peft has no layer"}.items():
        with pytest.raises(ValueError, match=says):
            adapted(base).save_adapter(tmp_path / "new", base)
    assert not (tmp_path / "new").exists()
    with pytest.raises(FileExistsError, match="a folder of its own"):
        adapted(chat_folder).save_adapter(gpt2, gpt2, overwrite=True)
    with pytest.raises(ValueError, match="LoRA already"):
        add_lora(adapted(chat_folder).model, 2)


def test_a_choice_of_no_layer_is_refused(chat_folder):
    with pytest.raises(ValueError, match=r"such as stack\.layers\.0"):
        adapted(chat_folder, lambda name: "q_proj" in name)


def test_an_adapter_is_saved_even_if_the_chat_template_cannot_be_had(chat_folder, tmp_path):
    def offline():
        raise Unavailable

    lm = adapted(chat_folder)
    LanguageModel(lm.model, lm.tokenizer, find_template=offline).save_adapter(tmp_path, chat_folder)
    assert_close(LanguageModel.load(tmp_path, "cpu").model(TOKENS), lm.model(TOKENS), **CLOSE)
