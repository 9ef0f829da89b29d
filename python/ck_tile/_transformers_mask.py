"""The masks of transformers' models, without a value for each score.

A model builds its masks once for each forward pass, and hands them to every layer. Ours is no
tensor but a `Mask`: a band around the diagonal, and where each sequence starts and ends.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor


def masking_utils() -> Any:
    """PyTorch 2.11 cannot trace an import from transformers' lazy top module."""
    return sys.modules["transformers.masking_utils"]


@dataclass
class Mask:
    """The members that `Attention` has too mean the same there."""

    shape: tuple[int, ...] = ()  # transformers asks a mask for this and `ndim`
    ndim: int = 4
    left: int = -1
    right: int = -1
    top_left: bool = False
    query_ends: Tensor | None = None
    key_starts: Tensor | None = None
    key_ends: Tensor | None = None
    #: [batch, keys]: the real tokens, where there is padding.
    real_keys: Tensor | None = None
    #: [batch]: how much of a static cache is filled.
    filled: Tensor | None = None
    #: A boolean or float mask for the bias, where the rest cannot say it all.
    scores: Tensor | None = None
    #: Packed sequences, over the rows of the whole batch.
    cu_seqlens_q: Tensor | None = None
    cu_seqlens_k: Tensor | None = None
    max_seqlen_q: int = 0
    max_seqlen_k: int = 0

    def with_padding_in_scores(self) -> "Mask":
        """The same mask with every key in its place, for a bias to be added to."""
        if self.real_keys is None:
            return self
        scores = self.real_keys[:, None, None]
        return Mask(self.shape, 4, self.left, self.right, key_ends=self.filled, scores=scores)


@dataclass
class Pattern:
    """What a mask function lets a query see."""

    left: int = -1
    right: int = -1
    sequence_ids: Tensor | None = None
    has_own_positions: bool = False

    def narrow(self, left: int = -1, right: int = -1) -> None:
        self.left = left if self.left < 0 or 0 <= left < self.left else self.left
        self.right = right if self.right < 0 or 0 <= right < self.right else self.right

    def read(self, function: Callable[..., Any]) -> bool:
        """Narrows this to a mask function. False if it is not made of those that are known."""
        known = masking_utils()

        def is_like(example: Callable[..., Any]) -> bool:
            return getattr(function, "__code__", None) is example.__code__

        def captured(name: str) -> Any:
            cells: Any = function.__closure__
            return cells[function.__code__.co_freevars.index(name)].cell_contents

        if function is known.causal_mask_function:
            self.narrow(right=0)
        elif is_like(known.and_masks()):
            return all([self.read(part) for part in captured("mask_functions")])
        elif is_like(known.sliding_window_overlay(1)) and captured("sliding_window") > 0:
            self.narrow(left=captured("sliding_window") - 1)
        elif is_like(known.sliding_window_bidirectional_overlay(1)):
            self.narrow(captured("sliding_window"), captured("sliding_window"))
        elif is_like(known.packed_sequence_mask_function(None)) and self.sequence_ids is None:
            self.sequence_ids = captured("packed_sequence_mask")
        elif hasattr(known, "remap_positions_for_packed_sequence") and is_like(
            known.remap_positions_for_packed_sequence(None, None)
        ):
            # Within a packed sequence, positions differ by as much as rows do.
            self.has_own_positions = True
            return self.read(captured("mask_function"))
        else:
            return function is known.bidirectional_mask_function
        return True

    def infer(self, function: Callable[..., Any], rows: Tensor | None, options: Any) -> bool:
        """Does the work of `read` under Dynamo, which cannot look into a closure.

        transformers allows a mask to be skipped only if it has added nothing to the plain pattern.
        Where sequences may be packed, `rows` numbers each one's rows, as [batch, rows].
        """
        known = masking_utils()

        if function is known.causal_mask_function or function is known.bidirectional_mask_function:
            return self.read(function)
        window = options.get("local_size")
        chunk = getattr(options.get("config"), "attention_chunk_size", None)
        if options.get("use_vmap") or (window is not None and window == chunk):
            return False
        if "allow_is_bidirectional_skip" not in options:
            self.narrow(-1 if window is None else window - 1, 0)
        elif window is not None:
            self.narrow(window, window)
        if options.get("allow_is_causal_skip") or options.get("allow_is_bidirectional_skip"):
            return True
        if rows is None or function.__name__ != "and_mask":
            return False

        # A sequence starts at each row that does not see the one before it.
        batch = torch.arange(rows.shape[0], device=rows.device)[:, None]
        ids = self.sequence_ids = (~function(batch, 0, rows, (rows - 1).clamp(min=0))).cumsum(1)
        # The compiler fuses this check into one reduction, so the dense masks are never stored.
        i, j = rows[:, :, None], rows[:, None, :]
        seen = ids[:, :, None] == ids[:, None, :]
        seen = seen & (i - j <= self.left) if self.left >= 0 else seen
        seen = seen & (j - i <= self.right) if self.right >= 0 else seen
        torch._assert_async(
            (function(batch[:, None], 0, i, j) == seen).all(),
            "ck_tile: to compile a model with this kind of mask, give it an attention_mask",
        )
        return True


def pack(mask: Mask, sequence_ids: Tensor, can_read: bool) -> Mask:
    starts = sequence_ids.diff(dim=1, prepend=sequence_ids[:, :1] - 1) != 0
    bounds = torch.cat([starts.flatten(), starts.new_ones(1)]).nonzero()[:, 0].int()
    longest = int(bounds.diff().max()) if can_read else sequence_ids.shape[1]
    lengths: Any = {"cu_seqlens_q": bounds, "cu_seqlens_k": bounds}
    return replace(mask, **lengths, max_seqlen_q=longest, max_seqlen_k=longest)


def pad(mask: Mask, real: Tensor, offset: int | Tensor, can_read: bool) -> Mask:
    """Leaves out the keys that are not `real`. The first query is at key `offset`."""
    is_banded = mask.left >= 0 or mask.right >= 0
    counts = real.sum(1, dtype=torch.int32)
    starts = real.byte().argmax(1).int()
    ends = starts + counts
    keys = torch.arange(real.shape[1], device=real.device)
    is_one_run = (real == (keys >= starts[:, None]) & (keys < ends[:, None])).all()
    # A band keeps its place if as many queries as keys are cut from the end.
    query_ends = (ends - offset).clamp(0, mask.shape[2]).int()
    if can_read:
        facts = [
            is_one_run,
            starts.any(),
            (ends < len(keys)).any(),
            (query_ends < mask.shape[2]).any(),
        ]
        has_no_holes, has_starts, has_ends, has_query_ends = torch.stack(facts).tolist()
    else:
        torch._assert_async(
            is_one_run, "ck_tile: in a traced model, padding must lie at the ends of attention_mask"
        )
        has_no_holes = has_starts = has_ends = has_query_ends = True

    if has_no_holes and not has_starts and not has_ends:
        return mask
    mask.real_keys = real
    if not has_no_holes:
        return mask.with_padding_in_scores()
    mask.key_starts = starts if has_starts else None
    mask.key_ends = ends if has_ends else None
    mask.top_left = not has_starts and isinstance(offset, int) and offset == 0
    mask.query_ends = query_ends if is_banded and has_query_ends and not mask.top_left else None
    return mask


def build_mask(
    batch_size: int,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    *,
    mask_function: Callable[..., Any],
    attention_mask: Tensor | Mask | None = None,
    device: torch.device | str = "cpu",
    **options: Any,
) -> Mask:
    from transformers.utils.import_utils import is_tracing

    if isinstance(attention_mask, Mask):  # `generate` builds the masks of a static cache early.
        return attention_mask
    shape, pattern = (batch_size, 1, q_length, kv_length), Pattern()
    offset = q_offset - kv_offset
    ends_with_keys = not isinstance(offset, Tensor) and offset + q_length == kv_length
    can_pack = attention_mask is None and ends_with_keys and q_length == kv_length
    if torch.compiler.is_dynamo_compiling():
        rows = torch.arange(q_length, device=device).expand(batch_size, -1) if can_pack else None
        is_known = pattern.infer(mask_function, rows, options)
    else:
        is_known = pattern.read(mask_function)
    is_banded = pattern.left >= 0 or pattern.right >= 0
    if pattern.sequence_ids is not None:
        is_known = is_known and can_pack
    elif pattern.has_own_positions or (is_banded and not ends_with_keys and pattern.right != 0):
        is_known = False
    if not is_known:
        options.update(allow_is_causal_skip=False, allow_is_bidirectional_skip=False)
        places = (batch_size, q_length, kv_length, q_offset, kv_offset)
        dense = masking_utils().sdpa_mask(
            *places, mask_function, attention_mask, device=device, **options
        )
        return Mask(shape, scores=dense)

    mask = Mask(shape, left=pattern.left, right=pattern.right)
    if pattern.sequence_ids is not None:
        return pack(mask, pattern.sequence_ids, not is_tracing(pattern.sequence_ids))
    if is_banded and not ends_with_keys:
        filled = torch.zeros(batch_size, dtype=torch.int32, device=device) + offset + q_length
        mask.filled = mask.key_ends = filled.int()
    if attention_mask is None:
        return mask
    keys = torch.arange(kv_length, device=device)
    real = masking_utils().prepare_padding_mask(attention_mask, kv_length, kv_offset)
    real = real[:, keys + kv_offset].bool()
    if mask.filled is not None:
        real = real & (keys < mask.filled[:, None])
    return pad(mask, real, offset, not is_tracing(real))
