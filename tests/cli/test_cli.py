import re
import subprocess
import sys

import pytest

from annotated import __version__
from annotated.cli import main
from annotated.data import captions

COMMAND = [sys.executable, "-m", "annotated"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pairs.tsv").write_text(
        "\n".join("\t".join(pair) for pair in captions()[:40]), "utf-8"
    )
    (tmp_path / "in.txt").write_bytes("\ufeffEin Hund rennt.\r\n\r\nEine Frau liest.".encode())


def test_help_loads_no_torch():
    script = "import sys; sys.modules['torch'] = None; from annotated.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", script, "train", "--help"], capture_output=True, text=True
    )
    assert result.returncode == 0 and "--minutes" in result.stdout


def test_translate_writes_one_line_for_each(translator, capsys):
    assert main(["translate", "in.txt"]) == 0
    expected = translator.translate(["Ein Hund rennt.", "", "Eine Frau liest."])
    assert capsys.readouterr().out.split("\n") == [*expected, ""]


@pytest.mark.slow
def test_translate_answers_a_pipe_line_by_line_and_ends_quietly_when_it_closes():
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "translate"], bufsize=0, **pipes) as process:
        process.stdin.write(b"Ein Hund rennt.\n")
        assert b"dog" in process.stdout.readline()
        process.stdout.close()
        process.stdin.write(b"Ein Hund rennt.\n")
        process.stdin.close()
        assert (process.wait(30), process.stderr.read()) == (0, b"")


def test_evaluate_scores_free_running_output_with_signatures(translator, tmp_path, capsys):
    sources = [german for german, _ in captions()[:6]]
    (tmp_path / "de").write_text("\n".join(sources), "utf-8")
    (tmp_path / "en").write_text("\n".join(translator.translate(sources)), "utf-8")
    assert main(["evaluate", "--source", "de", "--target", "en"]) == 0
    bleu, chrf = capsys.readouterr().out.splitlines()
    assert bleu.startswith("BLEU 100.00 nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:")
    assert chrf.startswith("chrF 100.00 nrefs:1|")


@pytest.mark.slow
def test_a_trained_folder_translates_and_can_be_a_starting_point(capsys):
    train = ["train", "--pairs", "pairs.tsv", "--steps", "2"]
    assert main([*train, "--out", "mine", "--d-model", "16"]) == 0
    assert main([*train, "--out", "more", "--start-from", "mine", "--dropout", "0.3"]) == 0
    out, err = capsys.readouterr()
    assert out == "mine\nmore\n" and "training on 38" in err and "validation perplexity" in err
    assert main(["translate", "in.txt", "--model", "more", "--beam", "1"]) == 0
    assert capsys.readouterr().out.count("\n") == 3


@pytest.mark.parametrize(
    "words, message",
    [
        ("", "required"),
        ("translate nowhere.txt", "nowhere.txt: No such file"),
        ("translate in.txt --model fr-en", "give de-en, en-de, or a folder"),
        ("translate in.txt --beam 0", "beam must be"),
        ("translate in.txt --device abacus", "try 'cpu'"),
        ("evaluate --source in.txt", "--source and --target go together"),
        ("evaluate --source in.txt --target pairs.tsv", "has 3 lines but pairs.tsv has 40"),
        ("evaluate --pairs in.txt", "in.txt, line 1"),
        ("evaluate --pairs pairs.tsv --against in.txt", "2 translations for 40 references"),
        ("evaluate --pairs pairs.tsv --against nothing", "no model at 'nothing'"),
        ("evaluate --text in.txt --against de-en", "--against is for a translator"),
        ("export shakespeare .", "is not empty"),
        ("export shakespeare in.txt", "in.txt is a file"),
        ("train --pairs pairs.tsv --out m --steps 0", "steps must be a whole number of at least 1"),
        ("train --pairs pairs.tsv --out m --minutes nan", "minutes must be"),
        ("train --pairs pairs.tsv --out m --steps 1 --minutes 1", "not allowed with"),
        ("train --pairs pairs.tsv --out m --heads 7", "must divide"),
        ("train --pairs pairs.tsv --out m --vocab-size 10", "cannot learn 10 subwords"),
        ("train --pairs pairs.tsv --out m --val-source in.txt", "--val-target go together"),
        (
            "train --pairs pairs.tsv --out m --momentum 1",
            "momentum must be a number from 0 to below 1",
        ),
        ("train --pairs pairs.tsv --out m --floor 8", "rate must be from the floor"),
        ("train --pairs pairs.tsv --out m --start-from de-en --vocab-size 900", "own tokenizer"),
        ("evaluate --pairs pairs.tsv --split test", "a part of Multi30k"),
        ("train --pairs pairs.tsv --out de-en", "names a shipped model"),
        ("train --pairs pairs.tsv --out m --d-ff 1000000000000000", "GB of memory"),
        ("train --pairs pairs.tsv --out m --d-model 1000000", "GB of memory"),
        ("train --pairs pairs.tsv --out in.txt", "in.txt"),
        ("train --pairs pairs.tsv --out m --start-from de-en --heads 2", "differ in heads"),
    ],
)
def test_a_mistake_gets_one_line(words, message, capfd):
    try:
        status = main(words.split())
    except SystemExit as stop:
        status = stop.code
    out, err = capfd.readouterr()
    assert status != 0 and out == ""
    assert err.count("\n") == 1 and message in err


def test_text_is_translated_with_no_pipe(translator, capsys):
    sentence = "Eine Katze schläft auf einem Stuhl."
    assert main(["translate", "--text", sentence]) == 0
    assert capsys.readouterr().out.splitlines() == translator.translate([sentence])
    for forgotten in (sentence, sentence * 20):
        assert main(["translate", forgotten]) == 1
        assert "put --text before it" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(("model", "noted"), [("de-en", False), ("en-de", True)])
def test_evaluate_notices_the_wrong_direction(model, noted, capsys):
    assert main(["evaluate", "--pairs", "pairs.tsv", "--model", model, "--beam", "1"]) == 0
    assert ("in the other direction" in capsys.readouterr().err) == noted


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit):
        main(["--version"])
    assert capsys.readouterr().out == f"annotated {__version__}\n"


@pytest.mark.slow
def test_evaluate_compares_with_a_model_or_with_a_file(translator, tmp_path, capsys):
    def against(other):
        assert main(["evaluate", "--pairs", "pairs.tsv", "--beam", "1", "--against", other]) == 0
        found = re.findall(r"(\S+) against (\S+), p = (\S+) .*bs:1000", capsys.readouterr().out)
        return [tuple(map(float, line)) for line in found]

    same = against("de-en")
    assert len(same) == 2 and all(ours == theirs and p == 1 for ours, theirs, p in same)
    lines = translator.translate([german for german, _ in captions()[:40]], beam=1)
    (tmp_path / "saved.txt").write_text("\n\n".join(lines), "utf-16", newline="\r\n")
    assert against("saved.txt") == same
    (tmp_path / "column.csv").write_text("\n".join(f'"{line}"' for line in lines), "utf-8")
    assert against("column.csv") == same
    for row in ("{n},{text}", "Ein Satz.\t{text}", "Ein Satz.;{text}", '{{"en": "{text}"}}'):
        rows = (row.format(n=n, text=text) for n, text in enumerate(lines[:3]))
        (tmp_path / "table.txt").write_text("\n".join(rows), "utf-8")
        assert main(["evaluate", "--pairs", "pairs.tsv", "--beam", "1", "--against", "table.txt"])
        assert "seems to be a table" in capsys.readouterr().err
    (tmp_path / "cut.txt").write_text("\n".join(line[:-12] for line in lines), "utf-8")
    assert all(ours > theirs and p < 0.01 for ours, theirs, p in against("cut.txt"))
