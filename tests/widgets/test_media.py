"""The widgets of chapters 19 and 20, and the button that adds a reader's own file."""

import base64
import io

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

from annotated import widgets
from annotated.media import RATE, example_pictures, log_mel, to_pixels
from annotated.probing import attention_weights
from annotated.widgets.drawing.scene import Player
from tests.media.tiny import tiny_transcriber, tiny_vit
from tests.notebooks.chapters import defined_in, notes
from tests.widgets.test_widgets import assert_sound, tables


def png(colour):
    Image.new("RGB", (9, 5), colour).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def wav(sound):
    soundfile.write(file := io.BytesIO(), sound.numpy(), RATE, format="WAV")
    return file.getvalue()


def test_the_photograph_shows_the_weights_that_it_names():
    model, rollout, cat = tiny_vit(), defined_in(19, "rollout"), example_pictures()["cat"]
    widget = widgets.patch_attention(model, {"cat": cat}, rollout)
    with torch.no_grad():
        weights = attention_weights(model, to_pixels(cat, 16))[0]
    for values, wanted in [
        ({"layer": 1, "head": 0, "row": 2, "column": 1}, weights[1, 0, 10]),
        ({"layer": 0, "head": "mean"}, weights[0, :, 10].mean(dim=0)),
        ({"query": "the class token", "layer": 1, "rolled": True}, rollout(weights)[0]),
    ]:
        widget.set(**values)
        np.testing.assert_allclose(tables(widget)[0], wanted[1:].view(4, 4), atol=1e-6)
        assert f"gives {wanted[0]:.2f} to the class token" in notes(widget)


def test_an_upload_is_shown_and_a_refused_one_loses_nothing():
    widget = widgets.patch_attention(tiny_vit(), {"first": png("red")}, defined_in(19, "rollout"))
    button = widget.children[0].children[1]
    for colour, pixel in (("blue", (0, 0, 255)), ("lime", (0, 255, 0))):  # under the same name
        before, content = widget.screen.scene, png(colour)
        for first, part in ((True, content[:20]), (False, content[20:])):
            button._handle_custom_msg({"name": "a.png", "first": first, "last": not first}, [part])
        assert widget.chosen.getpixel((0, 0)) == pixel and widget.screen.scene != before
    widget.upload("photo.heic", b"\0\0\0\x18ftypheic" + bytes(99))
    assert "photo.heic" in notes(widget) and "JPEG" in notes(widget) and tables(widget)
    assert widget.controls["example"].options == ("first", "a.png")
    widget.set(example="first")
    assert "heic" not in notes(widget) and widget.chosen.getpixel((0, 0)) == (255, 0, 0)


@pytest.mark.slow
@pytest.mark.parametrize("samples", [1, 200, RATE // 4, 31 * RATE])
@pytest.mark.parametrize("loudness", [0, 0.3])
def test_any_recording_is_drawn(samples, loudness):
    first, align = {"first": torch.randn(RATE)}, defined_in(20, "align")
    for widget in (
        widgets.spectrogram_frames(first, log_mel),
        widgets.word_times(tiny_transcriber(), first, align),
    ):
        widget.upload("mine.wav", wav(loudness * torch.randn(samples)))
        assert len(widget.chosen) == samples
        assert_sound(widget)


def test_a_word_plays_the_stretch_that_the_path_gave_it():
    def every_fifth(weights):
        return range(0, 5 * len(weights), 5)

    sound = torch.zeros(3 * RATE)
    sound[4800:6400] = 0.5 * torch.sin(torch.arange(1600) / 5)
    widget = widgets.word_times(tiny_transcriber(), {"beep": sound}, every_fifth)
    for word, stretch, loud in [(3, "0.30 to 0.40", True), (4, "0.40 to 0.50", False)]:
        widget.set(word=word)
        (player,) = (item for item in widget.scene if isinstance(item, Player) and item.answers)
        clip, _ = soundfile.read(io.BytesIO(base64.b64decode(player.sound.split(",")[1])))
        assert stretch in player.text and len(clip) == 1600 and (clip.std() > 0.2) == loud


def test_a_readers_alignment_may_go_backwards():
    def backwards(weights):
        return range(140, 140 - 6 * len(weights), -6)

    assert_sound(widgets.word_times(tiny_transcriber(), {"x": torch.zeros(3 * RATE)}, backwards))
