"""Run a training command in this process, print its target tokens/s, and end it.

usage: python training_stopwatch.py halfpint|sockeye UPDATES ARGUMENTS...
"""

import os
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

WARM_UP_UPDATES = 8


def instrument(cls: type, method: str, updates: int, tokens_of: Callable[[Any, Any], int]) -> None:
    """Patch the method that runs one update, to time it and the gaps between its calls."""
    step, ends, tokens = getattr(cls, method), [], []

    def timed(*positional: Any, **arguments: Any) -> Any:
        result = step(*positional, **arguments)
        tokens.append(tokens_of(arguments, result))
        ends.append(perf_counter())
        if len(ends) == WARM_UP_UPDATES + updates:
            print(sum(tokens[-updates:]) / (ends[-1] - ends[-updates - 1]), flush=True)
            os._exit(0)
        return result

    setattr(cls, method, timed)


def main() -> None:
    _, system, updates, *sys.argv[1:] = sys.argv
    if system == "sockeye":
        from sockeye.train import main as train
        from sockeye.training import EarlyStoppingTrainer

        def count_labels(arguments: Any, _: Any) -> int:
            return int(arguments["batch"].labels["target_label"].count_nonzero())

        instrument(EarlyStoppingTrainer, "_step", int(updates), count_labels)
        train()
    else:
        from halfpint import cli
        from halfpint.training.step import TrainStep

        instrument(TrainStep, "apply", int(updates), lambda _, result: result.tokens)
        sys.exit(cli.main())


if __name__ == "__main__":
    main()
