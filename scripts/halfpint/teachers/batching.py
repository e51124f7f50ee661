"""Batch a teacher's sentences by their tokens, and halve the batches when memory runs out."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from halfpint.utils.errors import HalfpintError
from halfpint.utils.logging import warn
from halfpint.utils.memory import is_out_of_memory

Result = TypeVar("Result")


class TokenBatcher:
    """A `TokenBatcher` keeps a batch's padded tokens within a budget, which only ever shrinks."""

    def __init__(self, max_tokens: int) -> None:
        self.max_tokens = max_tokens

    def map(
        self, lengths: Sequence[int], process: Callable[[list[int]], list[Result]]
    ) -> list[Result]:
        """Call `process` on batches of indices, longest first, and return results in order."""
        order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
        results: list[Result] = []
        while len(results) < len(order):
            longest = max(1, lengths[order[len(results)]])
            batch = order[len(results) :][: max(1, self.max_tokens // longest)]
            try:
                results += process(batch)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(batch) == 1:
                    raise HalfpintError(
                        "the teacher ran out of memory on a single sentence. Lower its beam, "
                        "choose a smaller model, or give the job more memory."
                    ) from None
                self.max_tokens = len(batch) // 2 * longest
                warn(f"out of memory. A batch now holds {self.max_tokens:,} tokens.")
        return [
            result for _, result in sorted(zip(order, results, strict=True), key=lambda x: x[0])
        ]
