"""Each stage's share of the config. A stage reruns when its share changes, and only then."""

from halfpint.config.data import Languages, Vocab
from halfpint.config.section import Section
from halfpint.config.training import Model, Training


class VocabSettings(Section):
    seed: int
    vocab: Vocab


class TrainSettings(Section):
    revision: int = 0
    seed: int = 1
    languages: Languages
    model: Model = Model()
    train: Training = Training()
    finetune: Training | None = None


class ReportSettings(Section):
    name: str
    languages: Languages
    systems: list[tuple[str, str, str]]
    """Student, stage and dtype."""
    tests: list[str]
