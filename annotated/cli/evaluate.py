"""Score a translator with sacreBLEU and chrF, or a language model by its loss."""

import math
import re
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from annotated.cli.options import add_data, add_search, pairs_of, refuse, search_of
from annotated.runtime import say

# Two lines that each have a number in front, JSON, a tab, or a separator straight after a sentence.
TABLE = r'(?:(?:\d+[,;]|\{|.*\S\t\S|.*[.!?"][,;]\S).*\n+){2}'


def add_options(command: ArgumentParser) -> None:
    add_data(command)
    command.add_argument("--split", choices=["val", "test"], help="of Multi30k (default: val)")
    command.add_argument(
        "--against", metavar="OTHER", help="compare with a model, or with a file of translations"
    )
    add_search(command)


def run(args: Namespace) -> None:
    (_score_pairs if args.text is None else _score_text)(args)


def _score_text(args: Namespace) -> None:
    others = "split", "target", "beam", "rerank", "against"
    refuse(args, others, "is for a translator: leave it out with --text")
    from annotated.data import read_text
    from annotated.language import LanguageModel

    text = read_text(args.text, args.encoding)
    lm = LanguageModel.load(args.model or "shakespeare", args.device)
    nats, tokens = lm.nats_per_character(text), len(lm.tokenizer.encode_all(text))
    print(f"nats per character {nats:.3f}")
    print(f"bits per character {nats / math.log(2):.3f}")
    print(f"perplexity {math.exp(nats * len(text) / tokens):.2f} for each of {tokens:,} tokens")


def _score_pairs(args: Namespace) -> None:
    from annotated.translation.scoring import compare, score

    if not args.multi30k:
        refuse(args, ["split"], "names a part of Multi30k: leave it out for your own pairs")
    pairs = pairs_of(args, args.split or "val")
    translator, reverse = search_of(args, args.model or args.multi30k or "de-en")
    sources, references = zip(*pairs, strict=True)
    translations = translator.translate(sources, args.beam, reverse)
    if args.against is None:
        for name, (value, signature) in score(translations, references).items():
            print(f"{name} {value:.2f} {signature}")
    else:
        others = _other_translations(args, sources)
        for name, (ours, theirs, p, signature) in compare(translations, others, references).items():
            print(f"{name} {ours:.2f} against {theirs:.2f}, p = {p:.3f} {signature}")
    with suppress(ValueError):  # a reference may be too long to be a source
        if translator.prefers_reversed(pairs[:50]):
            say("the model fits these pairs better in the other direction")


def _other_translations(args: Namespace, sources: tuple) -> list[str]:
    from annotated.data.encodings import read_lines
    from annotated.data.pairs import read_sentences

    if not (path := Path(args.against)).is_file():
        other, reverse = search_of(args, args.against)
        return other.translate(sources, args.beam, reverse)
    if re.match(TABLE, "\n".join(read_lines(path, args.encoding))):
        raise ValueError(f"{path} seems to be a table: give the translations alone, one on a line")
    # Blank lines do not count, since blank pairs are dropped.
    return list(filter(None, read_sentences(path, args.encoding)))
