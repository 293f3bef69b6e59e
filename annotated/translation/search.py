"""Search for many sentences' translations, in batches of similar length."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from annotated.cache import choose_next_token
from annotated.data.batches import group_by_length, pad_rows
from annotated.decoding import Hypothesis, NextToken, beam_search, greedy_search
from annotated.fast import fastest_path
from annotated.runtime.devices import device_of
from annotated.tokens import END, PAD, START, UNKNOWN

BATCH_TOKENS = 32_000  # source tokens times beam in one batch
UNCACHED_BATCH_TOKENS = 2_000

Wrap = Callable[[NextToken], NextToken]


@torch.inference_mode()
def search(
    model: nn.Module,
    sources: list[list[int]],
    limits: list[int],
    beam: int,
    alpha: float,
    lookahead: int | None,
    n_best: int,
    wrap: Wrap | None = None,
) -> list[list[Hypothesis]]:
    """Give the best translations of each source. That of a blank one is blank."""
    results = [[Hypothesis([], 0.0, True)] for _ in sources]
    large = len(sources) > 1 and fastest_path(model, engine=False) == "cached"
    budget = BATCH_TOKENS if large else UNCACHED_BATCH_TOKENS
    lengths = [[len(source)] * 2 for source in sources]
    for numbers in group_by_length(lengths, budget // beam):
        if not (group := [index for index in numbers if sources[index]]):
            continue
        source = pad_rows([[*sources[index], END] for index in group]).to(device_of(model))
        step = choose_next_token(model, source)
        if wrap and not callable(step := wrap(step)):
            raise TypeError("wrap must return a function that is called as next_token is")
        step = text_only(step)
        start = source.new_full((len(group), 1), START)
        longest = [limits[index] for index in group]
        if beam == 1:
            found = [[only] for only in greedy_search(step, start, longest)]
        else:
            found = beam_search(step, start, longest, beam, alpha, n_best, lookahead=lookahead)
        for index, result in zip(group, found, strict=True):
            results[index] = result
    return results


def text_only(next_token: NextToken) -> NextToken:
    """Rule out the tokens that a translation never holds."""

    def banned(prefixes: Tensor, parents: Tensor) -> Tensor:
        log_probs = next_token(prefixes, parents)
        if log_probs[:, END].isnan().any():
            raise FloatingPointError("the model's output is NaN: look for a 0 / 0 or an overflow")
        log_probs[:, [PAD, START, UNKNOWN]] = -torch.inf
        return log_probs

    return banned
