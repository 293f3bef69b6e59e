"""A model as a next-token function: plainly, and with a cache of keys and values."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from annotated.attention import Attend
from annotated.decoding import NextToken
from annotated.fast import fast_twin, fastest_path
from annotated.model import Transformer
from annotated.rewire import attention_blocks, in_mode, set_part, twin


class PlainNextToken:
    """Run the decoder over the whole prefix at every step."""

    def __init__(self, model: Transformer, source: Tensor) -> None:
        self.model = model
        self.memory, self.mask = model.encode(source)

    def __call__(self, prefixes: Tensor, parents: Tensor) -> Tensor:
        self.memory, self.mask = self.memory[parents], self.mask[parents]  # one for each row
        states = self.model.decode(prefixes, self.memory, self.mask)  # (rows, tokens, d_model)
        return self.model.generator(states[:, -1])  # (rows, vocab_size)


class KeyValueCache:
    """Attention that keeps the keys and values of its earlier calls, and attends to them too."""

    def __init__(self, attend: Attend) -> None:
        self.attend = attend
        self.past: tuple[Tensor, ...] = ()  # empty at first, then (keys, values)

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        if self.past:
            past_key, past_value = self.past
            key = torch.cat([past_key, key], dim=-2)  # (rows, heads, tokens so far, d_k)
            value = torch.cat([past_value, value], dim=-2)
        self.past = key, value
        return self.attend(query, key, value, mask)

    def follow(self, parents: Tensor) -> None:
        """In a batch, give each row the keys and values of the row that it continues."""
        self.past = tuple(held.index_select(0, parents) for held in self.past)


class PreallocatedCache(KeyValueCache):
    """A cache with room to spare. It writes in place, and copies only when it is full."""

    def __init__(self, attend: Attend, spare: int = 256) -> None:
        super().__init__(attend)
        self.spare, self.length = spare, 0

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        start, end = self.length, self.length + key.size(-2)
        keys, values = self.past or (key[:, :, :0], value[:, :, :0])
        if end > keys.size(-2):  # full: add zeros for the new tokens, and for `spare` more
            room = (0, 0, 0, end + self.spare - keys.size(-2))
            keys, values = nn.functional.pad(keys, room), nn.functional.pad(values, room)
        keys[:, :, start:end] = key
        values[:, :, start:end] = value
        self.past, self.length = (keys, values), end
        return self.attend(query, keys[:, :, :end], values[:, :, :end], mask)


MakeCache = Callable[[Attend], KeyValueCache]


class CachedStack:
    """Any causal model as the next-token function of one search. It reads each token once.

    The model has `read(tokens, start)` and `score(vectors)`, or a subclass has its own `predict`.
    """

    def __init__(self, model: nn.Module, cache: MakeCache = KeyValueCache) -> None:
        self.model: Any = twin(model)
        self.caches = self._attach(cache, "self_attention")
        self.seen = self.rows = 0

    def __call__(self, prefixes: Tensor, parents: Tensor) -> Tensor:
        if prefixes.size(1) <= self.seen:
            raise ValueError(
                f"there is no new token to read: give each search a new {type(self).__name__}, "
                "and a prompt of at least one token"
            )
        if parents.tolist() != list(range(self.rows)):
            for cache in self.caches:
                cache.follow(parents)
        start, (self.rows, self.seen) = self.seen, prefixes.shape
        return self.predict(prefixes[:, start:], start, parents)

    @torch.no_grad()
    def predict(self, tokens: Tensor, start: int, parents: Tensor) -> Tensor:
        """Read the new tokens, of which the first stands at `start`. Give (rows, vocab_size)."""
        return self.model.score(self.model.read(tokens, start)[:, -1]).log_softmax(dim=-1)

    def _attach(self, cache: MakeCache, kind: str) -> list[KeyValueCache]:
        """Put a cache in front of the attention function of each block of this kind."""
        caches = []
        for name, block in attention_blocks(self.model):
            if name.endswith(kind):
                caches.append(cache(block.attend))
                set_part(block, "attend", caches[-1])
        return caches


class FirstKeys(KeyValueCache):
    """Attention that reads the keys and values of its first call, whatever it is given later."""

    def __call__(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor | None]:
        key, value = self.past = self.past or (key.contiguous(), value.contiguous())
        return self.attend(query, key, value, mask)


class SharedMemory(nn.Module):
    """Cross-attention in which a sentence's rows are as many queries for one memory."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, x: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        grouped = x.reshape(len(memory), -1, x.size(-1))  # (sentences, its rows, d_model)
        return self.block(grouped, memory, mask).view_as(x)


class CachedNextToken(CachedStack):
    """Run the decoder over the newest tokens alone."""

    def __init__(
        self, model: Transformer, source: Tensor, cache: MakeCache = KeyValueCache
    ) -> None:
        super().__init__(model, cache)
        self.memory, self.mask = model.encode(source)
        self.memories = self._attach(FirstKeys, "cross_attention")
        for name, block in attention_blocks(self.model):
            if name.endswith("cross_attention"):
                self.model.set_submodule(name, SharedMemory(block))
        self.owner = torch.arange(len(source), device=source.device)  # each row's sentence

    def predict(self, tokens: Tensor, start: int, parents: Tensor) -> Tensor:
        left, self.owner = self.owner[parents].unique_consecutive(return_inverse=True)
        if len(left) < len(self.mask):  # forget each sentence that has no rows left
            self.memory, self.mask = self.memory[left], self.mask[left]
            for cache in self.memories:
                cache.follow(left)
        # The new tokens' rows of the triangle: its bottom, not its top.
        causal = self.model.causal_mask(self.seen)[start:].to(tokens.device)
        x = self.model.target_embedding(tokens, start)
        states = self.model.decoder(x, self.memory, causal, self.mask)
        # Its keys and values are cached now, so one token can stand in for the memory.
        self.memory = self.memory[:, :1].contiguous()
        return self.model.generator(states[:, -1])


def choose_next_token(model: Any, *source: Tensor) -> NextToken:
    """Give the fastest of these that computes what the model does. One stack has no source."""
    path = fastest_path(model, engine=False)
    if path == "cached":
        cached: Any = CachedNextToken if source else CachedStack
        # Little room to spare, since a beam copies that too.
        return cached(fast_twin(model).eval(), *source, lambda attend: PreallocatedCache(attend, 3))
    if path == "uncached" and source:
        return PlainNextToken(model, *source)

    def whole_model(prefixes: Tensor, parents: Tensor) -> Tensor:
        nonlocal source
        source = tuple(each[parents] for each in source)
        with in_mode(model, training=False):
            return model(*source, prefixes)[:, -1].log_softmax(dim=-1)

    return whole_model


def encoding_once(model: nn.Module, source: Tensor, **encoders: Callable) -> NextToken:
    """Call `model(source, prefix)` at every step, with `encoders` in the places that they name.

    Under `lru_cache`, an encoder runs only once: it knows a tensor by its identity, and each row
    is given the very same source. A model that changes its source has it encoded every time.
    """
    model = twin(model)
    vars(model).update(encoders)

    def next_token(prefixes: Tensor, parents: Tensor) -> Tensor:
        return torch.cat([model(source, row)[:, -1] for row in prefixes.split(1)]).log_softmax(-1)

    return next_token
