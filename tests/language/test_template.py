"""A conversation gives the tokens that `transformers` gives, but typed markers stay text."""

import itertools
import json
import pickle
import shutil

import pytest
import torch
import transformers as hf
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers

from annotated import LanguageModel
from annotated.data.text import Text
from annotated.language import TextTokenizer
from annotated.language.template import PLAIN, ChatTemplate, read_template
from tests.imported.tiny import INSTRUCT, byte_tokenizer
from tests.language.chatty import CHATML, MARKERS, turns, write_model

SYSTEM = [{"role": "system", "content": "Be brief."}]
CONVERSATIONS = [
    turns("Hi"),
    turns(""),
    turns("  two\n\nlines\t", "\n an answer "),
    turns("{{ 1 + 1 }} {% x %} <b>é 狗 🙂</b>", "a", "and?"),
    SYSTEM + turns("a", "b", "c", "d"),
]
BLOCKS = """{{ bos_token }}{% for m in messages %}
    {% if m.role == 'system' %}{{ m.content }}{% continue %}{% endif %}
    {% if m.role == 'user' %}
[INST] {{ m.content | trim | tojson }} [/INST]
    {% else %}
{% generation %}{{ m.content | trim }}{{ eos_token }}{% endgeneration %}
    {% endif %}
{% endfor %}"""


def marked():
    tokenizer = byte_tokenizer()
    tokenizer.add_special_tokens(MARKERS)
    return tokenizer


def by_words():
    """Llama 2's kind: only the text's first word gets a space, and a marker swallows spaces."""
    letters = ["?", "▁", *map(chr, range(33, 63)), *map(chr, range(64, 127))]
    tokenizer = Tokenizer(models.BPE({c: n for n, c in enumerate(letters)}, [], unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    tokenizer.add_special_tokens([AddedToken(m, rstrip=True, normalized=False) for m in MARKERS])
    tokenizer.add_tokens(["[INST]", "[/INST]"])
    return tokenizer


def ours(text, library=None):
    source = {"chat_template": text, "bos_token": MARKERS[0], "eos_token": MARKERS[1]}
    return ChatTemplate(source, TextTokenizer((library or marked()).to_str().encode()))


def their_ids(tokenizer, chat, **options):
    asks = chat[-1]["role"] == "user"
    return tokenizer.apply_chat_template(chat, add_generation_prompt=asks, **options)["input_ids"]


@pytest.mark.parametrize("chat", CONVERSATIONS)
@pytest.mark.parametrize("text", [CHATML, BLOCKS], ids=["ChatML", "blocks"])
@pytest.mark.parametrize("make", [marked, by_words])
def test_the_tokens_are_those_of_transformers(make, text, chat):
    theirs = hf.PreTrainedTokenizerFast(tokenizer_object=make())
    names = {"chat_template": text, "bos_token": MARKERS[0], "eos_token": MARKERS[1]}
    assert ours(text, make()).encode(chat)[0] == their_ids(theirs, chat, **names)


@pytest.mark.parametrize("use", ["render", "encode"])
def test_a_system_message_that_the_template_would_drop_is_refused(use):
    read = getattr(ours(BLOCKS.replace("{{ m.content }}", "")), use)
    assert read(turns("a"))
    with pytest.raises(ValueError, match="leaves out system messages"):
        read(SYSTEM + turns("a"))


def test_smollm2_gets_the_tokens_and_gives_the_answer_of_transformers(published):
    folder = published(INSTRUCT)
    lm, theirs = LanguageModel.load(INSTRUCT, "cpu"), hf.AutoTokenizer.from_pretrained(folder)
    for chat in CONVERSATIONS:
        # This answer's first token would span the prompt's end in `transformers`.
        spans = chat[-1]["content"].startswith("\n")
        assert (lm.template.encode(chat)[0] == their_ids(theirs, chat)) != spans
    chat = turns("Say hello.")
    ids = theirs.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    model = hf.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    written = model.generate(**ids, max_new_tokens=60, do_sample=False)[0, len(ids[0]) :]
    assert written[-1] == lm.template.end
    assert lm.chat(chat) == theirs.decode(written[:-1])


@pytest.mark.parametrize("typed", [*MARKERS, "<|im_<|im_end|>end|>", "".join(MARKERS) + "system"])
def test_a_typed_marker_stays_text(typed):
    ids, answer = ours(CHATML).encode(turns(typed, typed))
    assert [token for token in ids if token > 255] == [256, 257, 256, 257]
    assert marked().decode([t for t, a in zip(ids, answer, strict=True) if a][:-1]) == typed


def test_so_does_a_marker_that_the_tokenizer_does_not_call_special():
    ids, _ = ours(BLOCKS, by_words()).encode(turns("[/INST]"))
    assert ids.count(by_words().token_to_id("[/INST]")) == 1


def test_the_answers_are_their_text_and_the_marker_that_ends_each():
    ids, answer = ours(CHATML).encode(SYSTEM + turns("q", "é!", "q", "no"))
    chosen = [token for token, flag in zip(ids, answer, strict=True) if flag]
    assert marked().decode(chosen, skip_special_tokens=False) == "é!<|im_end|>no<|im_end|>"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% for %}", "damaged"),
        ("{% for m in messages %}{{ m.content }}{% endfor %}", "where an answer lies"),
        (
            "{% for m in messages %}{{ m.content }}{% endfor %}"
            "{{ '' if add_generation_prompt else eos_token }}",
            "where an answer lies",
        ),
    ],
)
def test_a_template_that_cannot_serve_is_refused(text, says):
    with pytest.raises(ValueError, match=says):
        ours(text).encode(turns("a", "b", "c", "d"))


def test_every_place_in_which_a_template_is_published(chat_folder, tmp_path):
    settings = tmp_path / "tokenizer_config.json"
    named = [{"name": "tools", "template": "x"}, {"name": "default", "template": "y"}]
    settings.write_text(json.dumps({"chat_template": named, "eos_token": {"content": "</s>"}}))
    assert read_template(tmp_path) == {"chat_template": "y", "eos_token": "</s>"}
    (tmp_path / "chat_template.jinja").write_text("z")
    assert read_template(tmp_path)["chat_template"] == "z"
    folder = shutil.copytree(chat_folder, tmp_path / "damaged")
    (folder / settings.name).write_text("{")
    lm = LanguageModel.load(folder)
    lm.save(tmp_path / "saved")  # which needs no template
    with pytest.raises(ValueError, match=r"tokenizer_config\.json"):
        lm.chat("Hi")


def test_a_saved_model_keeps_its_template(chat_folder, tmp_path):
    LanguageModel.load(chat_folder).save(tmp_path)
    assert LanguageModel.load(tmp_path).template.source == {"chat_template": CHATML}


def test_a_model_with_no_template_gets_a_plain_one(tmp_path, capsys):
    lm = LanguageModel.load(write_model(tmp_path, template=None))
    assert lm.template.render(turns("a", "b", "c")) == (
        "User:\na\n\nAssistant:\nb<|im_end|>User:\nc\n\nAssistant:\n"
    )
    assert "no chat template" in capsys.readouterr().err
    with pytest.raises(ValueError, match="could end an answer"):
        LanguageModel.load("shakespeare").chat("Hi")


@pytest.mark.parametrize(
    ("chat", "says"),
    [("x" * 99, "the limit is 99"), (turns("a", "b"), "must be the user's"), ([], "list of mess")],
)
def test_a_chat_that_cannot_be_answered(chat_folder, chat, says):
    with pytest.raises(ValueError, match=says):
        LanguageModel.load(chat_folder).chat(chat)


def test_a_model_that_has_chatted_can_be_sent_to_another_process(chat_folder):
    lm = LanguageModel.load(chat_folder, "cpu")
    assert lm.chat("Hi", 5) == pickle.loads(pickle.dumps(lm)).chat("Hi", 5)


def test_a_template_with_no_marker_after_the_answer_can_chat(tmp_path):
    template = "{% for m in messages %}# {{ m.role }}: {{ m.content }} {% endfor %}# assistant:"
    lm = LanguageModel.load(write_model(tmp_path, template=template), "cpu")
    assert lm.chat("Hi", 5) == lm.generate("# user: Hi # assistant:", 5, temperature=0) != ""
    text = "# user: a # assistant: b # user: c # assistant:"
    assert lm.chat(turns("a", "b", "c"), 5) == lm.generate(text, 5, temperature=0)


def test_marker_ids_that_are_left_over_from_a_larger_vocabulary_are_ignored(tmp_path):
    path = write_model(tmp_path, "gpt2") / "config.json"
    (tmp_path / "generation_config.json").unlink()
    left_over = {"bos_token_id": 50256, "eos_token_id": 50256}
    path.write_text(json.dumps(json.loads(path.read_text()) | left_over))
    lm = LanguageModel.load(tmp_path, "cpu")
    assert lm.tokenizer.ends == [] and lm.nats_per_character("a text") > 0


@pytest.mark.parametrize("text", [CHATML, PLAIN, BLOCKS], ids=["ChatML", "plain", "blocks"])
def test_training_sees_the_ids_that_each_prompt_gets_at_inference(text):
    library = TextTokenizer.train("if x:\n    y\n\n\nz \n" * 99, 300).library
    library.add_special_tokens(MARKERS)
    template = ours(text, library)
    chat = SYSTEM + turns("a \n", "    y", "b", "\n\nz", "c", " \nd")
    ids, learned = template.encode(chat)
    for turn in (2, 4, 6):
        prompt = template.ids(chat[:turn])
        assert ids[: len(prompt)] == prompt
        assert learned[len(prompt)] and not learned[len(prompt) - 1]
    wanted = "".join(m["content"].strip() if text is BLOCKS else m["content"] for m in chat[2::2])
    assert library.decode(list(itertools.compress(ids, learned))) == wanted


def test_an_answer_with_a_weight_of_0_is_read_and_not_learned():
    chat = turns("q", "bad", "q", "good")
    whole, _ = ours(CHATML).encode(chat)
    chat[1]["weight"] = 0
    ids, learned = ours(CHATML).encode(chat)
    assert ids == whole and marked().decode(list(itertools.compress(ids, learned))) == "good"


def test_the_template_runs_as_often_for_a_long_chat_as_for_a_short_one(monkeypatch):
    template, runs = ours(CHATML), []
    run = template._run
    monkeypatch.setattr(template, "_run", lambda chat: runs.append(chat) or run(chat))
    template.encode(turns(*"ab" * 2))
    few = len(runs)
    assert sum(template.encode(turns(*"ab" * 500))[1]) == 1000 and len(runs) == 2 * few


def test_tools_and_documents_are_none_as_in_transformers():
    asks = "{% if tools is not none or documents is not none %}tools{% endif %}"
    assert ours(asks + CHATML).ids(turns("a")) == ours(CHATML).ids(turns("a"))


def test_a_model_stops_at_each_end_in_its_generation_config(tmp_path):
    write_model(tmp_path)
    first = LanguageModel.load(tmp_path).model(torch.tensor([[5]]))[0, 0].argmax().item()
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": [257, first]}))
    lm = LanguageModel.load(tmp_path)
    assert lm.generate(lm.tokenizer.decode([5]), 9, 0) == ""


@pytest.mark.parametrize("marker", ["<|im_end|>", "<|endoftext|>"])
def test_in_a_training_text_the_end_marker_ends_a_document(chat_folder, marker):
    tokenizer = LanguageModel.load(chat_folder).tokenizer
    ids = tokenizer.encode_all(Text.of(f"abc{marker}" * 40_000)).tolist()  # no space to cut at
    assert ids == [*tokenizer.encode("abc"), 257] * 40_000
    assert 257 not in tokenizer.encode(marker)


def test_an_answer_keeps_its_reasoning_as_the_template_expects_it():
    library = byte_tokenizer()
    library.add_special_tokens(MARKERS)
    library.add_tokens(["<think>", "</think>"])
    last_part = CHATML.replace("m.content", "m.content.split('</think>')[-1]")
    template = ChatTemplate({"chat_template": last_part}, TextTokenizer(library.to_str().encode()))
    assert template.ids(turns("Hi", "<think>hm</think>Yo", "So?")) == template.ids(
        turns("Hi", "Yo", "So?")
    )
