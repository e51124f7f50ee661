"""Run a training command in this process, print its target tokens/s and peak MB, and end it.

usage: python training_stopwatch.py halfpint|sockeye|RELEASED_SOURCES SECONDS ARGUMENTS...
"""

import os
import resource
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

WARM_UP_UPDATES, MIN_TIMED_UPDATES = 4, 4


def instrument(cls: type, method: str, seconds: float, tokens_of: Callable[..., int]) -> None:
    """Patch the method that runs one update, to time it and the gaps between its calls."""
    step, ends, tokens = getattr(cls, method), [], []

    def timed(*positional: Any, **arguments: Any) -> Any:
        result = step(*positional, **arguments)
        tokens.append(tokens_of(arguments, result))
        ends.append(perf_counter())
        if len(ends) >= WARM_UP_UPDATES + MIN_TIMED_UPDATES:
            elapsed = ends[-1] - ends[WARM_UP_UPDATES - 1]
            if elapsed >= seconds:
                max_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                megabytes = max_rss * (1 if sys.platform == "darwin" else 1024) / 1e6
                print(sum(tokens[WARM_UP_UPDATES:]) / elapsed, megabytes, flush=True)
                os._exit(0)
        return result

    setattr(cls, method, timed)


def main() -> None:
    _, system, seconds, *sys.argv[1:] = sys.argv
    if system == "sockeye":
        from sockeye.train import main as train
        from sockeye.training import EarlyStoppingTrainer

        def count_labels(arguments: Any, _: Any) -> int:
            return int(arguments["batch"].labels["target_label"].count_nonzero())

        instrument(EarlyStoppingTrainer, "_step", float(seconds), count_labels)
        train()
        return
    if system == "halfpint":
        from halfpint.training.step import TrainStep
    else:  # An editable install's import hook would take precedence over the path.
        sys.meta_path[:] = [hook for hook in sys.meta_path if "ScikitBuild" not in repr(hook)]
        sys.path.insert(0, system)
        from halfpint.training.updates import Updater as TrainStep
    from halfpint import cli

    instrument(TrainStep, "apply", float(seconds), lambda _, result: result.tokens)
    sys.exit(cli.main())


if __name__ == "__main__":
    main()
