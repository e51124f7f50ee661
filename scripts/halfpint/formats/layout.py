"""Name every file in a run's folder. The paths are relative to it, and are part of the interface.

Rules pass wildcards such as "{student}" to these functions, and jobs pass real names.
"""

from pathlib import Path
from typing import Literal

from halfpint.formats.variants import Bits, Variant

# A teacher translates forwards or backwards. Its role is its key in the config, and its folder.
Role = Literal["teacher", "back_translation"]
ExportTarget = Literal["bergamot", "marian", "ctranslate2", "huggingface"]

# The corpus.
TRAIN_PAIRS = Path("data/train.tsv.gz")
VALID_PAIRS = Path("data/valid.tsv")
VALID_SOURCES = Path("data/valid.source.txt")  # Without references, the teacher translates these.
CLEANING = Path("data/cleaning.json")  # How many pairs were read, kept and dropped.
MONOLINGUAL = {side: Path(f"data/mono.{side}.txt.gz") for side in ("source", "target")}
SHARDS = Path("data/shards")  # A large corpus's, until they are joined.
RAW_SHARDS = SHARDS / "dealt"
VOCABULARY = Path("vocab.spm")

# Tokenized pairs: the run's folder of them, and the files in any such folder.
ENCODED = Path("data/encoded")
ENCODED_FOR_PARENT = Path("teacher/encoded")  # In the parent's vocabulary, to adapt it on.
ENCODED_BOTH_WAYS = Path("teacher/bidirectional")  # With target tags, for a bidirectional teacher.
ENCODED_TEXT = Path("data/text")  # Both languages' lines, to pre-train on.
IDS = "ids.uint16"
LENGTHS = "lengths.uint32"
AUGMENTED = "varied.uint8"
MIX = "mix.json"
LINE_COUNTS = "lines.json"
ALIGNMENT = "alignment.uint16"  # Each token's alignment group, in the order of the ids.
ENCODED_FILES = (IDS, LENGTHS)
MIXED_FILES = (IDS, LENGTHS, AUGMENTED, MIX)
TEXT_FILES = (IDS, LENGTHS, LINE_COUNTS)

PRETRAINING_FACTS = "pretraining.json"  # In the folder of a teacher that was pre-trained further.
CURVES = "curves.jsonl"  # This and the next are in each training's folder of metrics.
RANGE_TEST = "range_test.svg"
TEACHER_TIMING = Path("teacher/timing.json")
SUMMARY_JSON = Path("report/summary.json")
SUMMARY_MARKDOWN = Path("report/summary.md")
PAGE = Path("report/index.html")
VERDICT = Path("report/verdict.json")
GATES_PASSED = Path("report/gates-passed.txt")
RESULT_FOLDERS = tuple(
    map(Path, ("data", "teacher", "back_translation", "pretrained", "students", "report"))
)
REPLACED = Path("replaced")  # Models that a change to the config has replaced.
PLANS = Path(".snakemake/plans")
LONG_ARGUMENTS = Path(".snakemake/arguments")
CHECKSUM_CACHE = Path(".snakemake/checksums.json")
RUN_LOCK = Path(".snakemake/run.lock")
GPU_LOCKS = Path(".snakemake/gpus")
JOBS = Path("logs/jobs.json")  # Maps the log of each job that the run now has to its rule.
LEGACY_STUDENTS = Path("records/legacy-students.json")  # They keep an earlier release's defaults.
_REVERSED = "+to-"


def log(job: str) -> Path:
    return Path(f"logs/{job}.log")


def job_of_log(log: Path) -> str:
    return log.as_posix().removeprefix("logs/").removesuffix(".log")


def record(job: str) -> Path:
    return Path(f"records/{job}.json")


def job_lock(job: str) -> Path:
    return Path(f".snakemake/jobs/{job}.lock")


def to_translate(role: Role, *, both_directions: bool = False) -> list[Path]:
    """Return the files of which a teacher translates its source language's side."""
    if role == "teacher":
        return [TRAIN_PAIRS, MONOLINGUAL["source"]]
    return [TRAIN_PAIRS] * both_directions + [MONOLINGUAL["target"]]


def reversed_test(test: str, target: str) -> str:
    """Return the name of a test set with its sides swapped. No name in a config has a `+`."""
    return f"{test}{_REVERSED}{target}"


def reversed_target(test: str) -> str | None:
    """Return a reversed test set's target language, or None for any other set."""
    return test.partition(_REVERSED)[2] or None


def test_source(test: str) -> Path:
    name, is_reversed, _ = test.partition(_REVERSED)
    return test_reference(name) if is_reversed else Path(f"data/test/{test}.source.txt")


def test_reference(test: str) -> Path:
    name, is_reversed, _ = test.partition(_REVERSED)
    return test_source(name) if is_reversed else Path(f"data/test/{test}.reference.txt")


def tm_matches(test: str) -> Path:
    return Path(f"data/test/{test}.lookup.tsv")


def held_out(tests: list[str]) -> list[Path]:
    """Return the files whose sentences must never be trained on."""
    return [VALID_PAIRS, *map(test_source, tests), *map(test_reference, tests)]


def filtered_shard(shard: int | str) -> Path:
    return SHARDS / f"screened.{shard}"


def encoded_shard(shard: int | str) -> Path:
    return SHARDS / f"encoded.{shard}"


def model(student: str, variant: Variant | str) -> Path:
    return Path(f"students/{student}/model.{variant}.safetensors")


def model_card(model: Path) -> Path:
    return model.with_suffix(".md")


def shortlist_check(student: str, bits: Bits) -> Path:
    """Return the file of validation scores with and without the shortlist."""
    return Path(f"students/{student}/shortlist{'' if bits == 8 else bits}.json")


def exported(student: str, target: str) -> Path:
    return Path(f"students/{student}/export/{target}")


def mixed(student: str, variant: str) -> Path:
    return Path(f"data/mixed/{student}/{variant}")


def checkpoint(student: str, variant: Variant) -> Path:
    return Path(f"checkpoints/{student}/{variant}.safetensors")


def earlier_checkpoints(latest: Path) -> list[Path]:
    return [latest.with_suffix(f".{name}{latest.suffix}") for name in ("previous", "plateau")]


def metrics(checkpoint: Path) -> Path:
    """Return a training's folder of curves. It is outside checkpoints/, which users may delete."""
    first, *rest = checkpoint.with_suffix("").parts
    return Path("metrics", *rest) if first == "checkpoints" else checkpoint.with_suffix(".metrics")


def translation(student: str, variant: str, dtype: str, test: str) -> Path:
    return Path(f"students/{student}/translations/{test}/{variant}.{dtype}.txt")


def timing(student: str, variant: str, dtype: str) -> Path:
    return Path(f"students/{student}/timings/{variant}.{dtype}.json")


def teacher_card(role: str) -> Path:
    return Path(f"{role}/card.json")


def teacher_download(role: str) -> Path:
    return Path(f"{role}/download.json")


def teacher_check(role: str) -> Path:
    """Return the file of the few validation lines that a teacher translated on trial."""
    return Path(f"{role}/check.json")


def trained_teacher(role: str) -> Path:
    return Path(f"{role}/model.fp32.safetensors")


def ensemble_member(role: str, number: int | str) -> Path:
    """Return the file of an ensemble's second or later model. The first is `trained_teacher`."""
    return Path(f"{role}/member{number}.fp32.safetensors")


def member_checkpoint(role: str, number: int | str) -> Path:
    return Path(f"checkpoints/{role}.member{number}.safetensors")


def pretrained(name: str) -> Path:
    return Path(f"pretrained/{name}/model.fp32.safetensors")


def pretraining_checkpoint(name: str) -> Path:
    return Path(f"checkpoints/pretrained/{name}/denoising.safetensors")


def pretrained_teacher(role: str) -> Path:
    """Return the folder of a Hugging Face model whose pre-training was continued."""
    return Path(f"{role}/pretrained")


def teacher_pretraining_checkpoint(role: str) -> Path:
    return Path(f"checkpoints/{role}.denoising.safetensors")


def copied_teacher(role: str) -> Path:
    return Path(f"{role}/model.given.safetensors")


def finetuned_teacher(role: str) -> Path:
    return Path(f"{role}/finetuned")


def teacher_checkpoint(role: str) -> Path:
    return Path(f"checkpoints/{role}.safetensors")


def teacher_translation(test: str) -> Path:
    return Path(f"teacher/translations/{test}.txt")


def shard(role: str, number: int | str) -> Path:
    return Path(f"{role}/shards/{number}.tsv.gz")


def shards(role: str, count: int) -> list[Path]:
    return [shard(role, number) for number in range(1, count + 1)]


def shard_journal(role: str, number: int | str) -> Path:
    return Path(f"checkpoints/{role}.shard{number}.jsonl")


def distilled(role: str) -> Path:
    return Path(f"data/distilled/{role}.tsv.gz")


def distilled_counts(role: str) -> Path:
    return Path(f"data/distilled/{role}.json")
