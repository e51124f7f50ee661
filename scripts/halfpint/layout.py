"""Where things lie in a run's folder. The rules and the stages both read it from here."""

from pathlib import Path

TRAIN_PAIRS = Path("data/train.tsv.gz")
VALID_PAIRS = Path("data/valid.tsv")
CLEANING = Path("data/cleaning.json")
MONOLINGUAL = {side: Path(f"data/mono.{side}.txt.gz") for side in ("source", "target")}
VOCABULARY = Path("vocab.spm")
ENCODED_IDS = Path("data/encoded/ids.uint16")
ENCODED_LENGTHS = Path("data/encoded/lengths.uint32")
SUMMARY_JSON = Path("report/summary.json")
SUMMARY_MARKDOWN = Path("report/summary.md")


def test_source(test: str) -> Path:
    return Path(f"data/test/{test}.source.txt")


def test_reference(test: str) -> Path:
    return Path(f"data/test/{test}.reference.txt")


def model(student: str, stage: str) -> Path:
    return Path(f"students/{student}/model.{stage}.safetensors")


def checkpoint(student: str, stage: str) -> Path:
    return Path(f"checkpoints/{student}/{stage}.safetensors")


def translation(student: str, stage: str, dtype: str, test: str) -> Path:
    return Path(f"students/{student}/translations/{test}/{stage}.{dtype}.txt")


def timing(student: str, stage: str, dtype: str) -> Path:
    return Path(f"students/{student}/timings/{stage}.{dtype}.json")
