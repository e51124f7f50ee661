"""Runs a training command in its own environment, prints its target tokens/s, and ends it.

usage: python training_stopwatch.py halfpint|sockeye UPDATES ARGUMENTS...
"""

import os
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

WARM_UP_UPDATES = 8


def watch(owner: type, method: str, updates: int, tokens_of: Callable[[Any, Any], int]) -> None:
    """That method does one update. The time between its calls counts too."""
    step, ends, tokens = getattr(owner, method), [], []

    def timed(*positional: Any, **arguments: Any) -> Any:
        result = step(*positional, **arguments)
        tokens.append(tokens_of(arguments, result))
        ends.append(perf_counter())
        if len(ends) == WARM_UP_UPDATES + updates:
            print(sum(tokens[-updates:]) / (ends[-1] - ends[-updates - 1]), flush=True)
            os._exit(0)
        return result

    setattr(owner, method, timed)


def main() -> None:
    _, system, updates, *sys.argv[1:] = sys.argv
    if system == "sockeye":
        from sockeye.train import main as train
        from sockeye.training import EarlyStoppingTrainer

        def labels(arguments: Any, _: Any) -> int:
            return int(arguments["batch"].labels["target_label"].count_nonzero())

        watch(EarlyStoppingTrainer, "_step", int(updates), labels)
        train()
    else:
        from halfpint import cli
        from halfpint.training.step import TrainStep

        watch(TrainStep, "apply", int(updates), lambda _, outcome: outcome.tokens)
        sys.exit(cli.main())


if __name__ == "__main__":
    main()
