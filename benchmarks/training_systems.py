"""Define the trainings that training.py times, and run one on halfpint or on Sockeye."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from halfpint.config.training import Model
from halfpint.data.dataset import EncodedCorpus
from halfpint.formats import layout
from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import Vocabulary
from halfpint.models.transformer import Transformer
from halfpint.utils.files import read_tsv, write_lines, write_tsv

ENDLESS = 1_000_000  # The stopwatch ends each training.
STOPWATCH = Path(__file__).absolute().with_name("training_stopwatch.py")


class Training(NamedTuple):
    model: dict[str, object]
    batch_tokens: int
    is_finetune: bool = False


TRAININGS = {
    "micro": Training({"preset": "micro"}, 1_400),  # As in config/multi30k.yaml.
    "tiny": Training({"preset": "tiny"}, 4_000),
    "teacher": Training(  # As in config/multi30k-distill.yaml.
        {"encoder_layers": 4, "decoder_layers": 3, "feed_forward": 384, "decoder": "attention"},
        2_000,
    ),
    "fine-tune": Training({"preset": "micro"}, 1_400, is_finetune=True),
}


class Result(NamedTuple):
    tokens_per_second: float
    memory_mb: float


@dataclass
class Workspace:
    """A `Workspace` is a scratch copy of a run's encoded corpus, in which the trainings run."""

    folder: Path
    seconds: float  # For how long each training is timed.

    def fill(self, run: Path) -> None:
        shutil.copytree(run / layout.ENCODED, self.folder / layout.ENCODED)
        for path in (layout.VOCABULARY, layout.CLEANING):
            shutil.copy(run / path, self.folder / path)
        write_tsv(self.folder / layout.VALID_PAIRS, islice(read_tsv(run / layout.VALID_PAIRS), 4))
        self.corpus = EncodedCorpus.open(self.folder / layout.ENCODED)
        self.vocabulary = Vocabulary((run / layout.VOCABULARY).read_bytes())
        for side in (self.corpus.source, self.corpus.target):  # Sockeye gets each id as a word.
            lines = [" ".join(map(str, side(pair)[:-1])) for pair in range(len(self.corpus))]
            write_lines(self.folder / side.__name__, lines)
            write_lines(self.folder / f"{side.__name__}.short", lines[:10])

    def architecture(self, training: Training) -> Architecture:
        return Model.model_validate(training.model).architecture(len(self.vocabulary), "micro")

    def halfpint(
        self, training: Training, threads: int, precision: str, sources: Path | None = None
    ) -> Result:
        """Time the installed halfpint, or the release whose `sources` are given."""
        keys = {"updates": ENDLESS, "batch_tokens": training.batch_tokens, "precision": precision}
        settings = {"languages": {"source": "en", "target": "de"}, "model": training.model}
        settings |= {"train": keys, "finetune": keys if training.is_finetune else None}
        arguments = ["train", "--settings", json.dumps(settings), "--threads", threads]
        arguments += ["--checkpoint", f"checkpoints/{uuid4()}", "--output", "model"]
        if training.is_finetune:
            arch = self.architecture(training)
            tensors = Transformer(arch).export_tensors()
            ModelFile("fp32", arch, self.vocabulary, "en", "de", tensors).save(
                self.folder / "start"
            )
            arguments += ["--start", "start"]
        return self._time(sys.executable, sources or "halfpint", threads, arguments)

    def sockeye(self, training: Training, threads: int, python: Path) -> Result:
        arch = self.architecture(training)
        options = {
            "source": "source",
            "target": "target",
            "validation-source": "source.short",
            "validation-target": "target.short",
            "output": "sockeye",
            "num-layers": f"{arch.encoder_layers}:{arch.decoder_layers}",
            "decoder": "ssru_transformer" if arch.decoder == "ssru" else "transformer",
            "transformer-model-size": arch.width,
            "transformer-attention-heads": arch.heads,
            "transformer-feed-forward-num-hidden": arch.feed_forward,
            "transformer-preprocess": "",
            "transformer-postprocess": "drn",
            "transformer-dropout-prepost": 0.1,
            "transformer-dropout-attention": 0,
            "transformer-dropout-act": 0,
            "label-smoothing": 0.1,
            "weight-tying-type": "src_trg_softmax",
            "pad-vocab-to-multiple-of": arch.vocab_size,  # It would drop pieces that never occur.
            "batch-type": "word",
            "batch-size": training.batch_tokens,
            "bucket-width": 2,  # It pads less than with the default, and is faster.
            "max-updates": ENDLESS,
            "decode-and-evaluate": 0,
        }
        arguments = ["--use-cpu", "--shared-vocab", "--overwrite-output"]
        arguments += [f"--{key}={value}" for key, value in options.items()]
        return self._time(python, "sockeye", threads, arguments)

    def _time(self, python: object, system: object, threads: int, arguments: list) -> Result:
        process = subprocess.run(
            list(map(str, [python, STOPWATCH, system, self.seconds, *arguments])),
            cwd=self.folder,
            env=os.environ | {"OMP_NUM_THREADS": str(threads), "HALFPINT_DEVICE": "cpu"},
            capture_output=True,
            text=True,
            check=False,
        )
        if process.returncode:
            sys.exit(process.stderr)
        return Result(*map(float, process.stdout.splitlines()[-1].split()))
