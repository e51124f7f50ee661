"""This registry holds what differs between the model families. `Architecture.type` is its key.

Classes are given by name, and imported on demand, as reading and running a model needs no torch.
"""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from halfpint.utils.errors import HalfpintError

FamilyName = Literal["transformer", "dag"]
# The last four are keys of a training's section in the config.
Feature = Literal[
    "export",
    "prune",
    "teach",
    "word_level",
    "label_smoothing",
    "r_drop",
    "glancing",
    "guided_alignment",
]


class Family(NamedTuple):
    format_version: int  # The first that can hold such a model.
    model_keys: Mapping[str, Any]  # These replace a preset's.
    # The (outputs, inputs) of each linear layer beyond a Transformer's, given its width and heads.
    further_layers: Callable[[int, int], dict[str, tuple[int, int]]]
    recipe_keys: Mapping[str, Any]  # These replace the default hyperparameters.
    classes: Mapping[str, str]
    unsupported: Mapping[Feature, str]  # Each has its reason.
    merges_repeats: bool = False  # Whether a piece that it writes twice in a row counts once.

    def load(self, part: Literal["module", "loss", "native", "torch"]) -> Any:
        """Import the class of its PyTorch module, of its loss, or of one of its engines."""
        return resolve_name(f"halfpint.{self.classes[part]}")

    def require(self, feature: Feature, subject: object, remedy: str) -> None:
        """Raise if the family lacks a feature. `subject` is the key or file that asked for it."""
        if reason := self.unsupported.get(feature):
            raise HalfpintError(f"{subject}: {reason}. {remedy}.")


FAMILIES: dict[FamilyName, Family] = {
    "transformer": Family(
        format_version=1,
        model_keys={},
        further_layers=lambda width, heads: {},
        recipe_keys={},
        classes={
            "module": "models.transformer:Transformer",
            "loss": "training.losses:CrossEntropy",
            "native": "inference.native:NativeEngine",
            "torch": "inference.torch_engine:TorchEngine",
        },
        unsupported={"glancing": "only a model of type dag is trained with glancing"},
    ),
    "dag": Family(
        format_version=5,
        model_keys={"decoder": "attention", "upsample": 3},
        further_layers=lambda width, heads: {
            "links.query": (width, width),
            "links.key": (width, width),
            "links.gate": (heads, width),
        },
        recipe_keys={"label_smoothing": 0.0, "glancing": 0.5},
        classes={
            "module": "models.dag:DagTransformer",
            "loss": "training.dag_loss:DagLoss",
            "native": "inference.native:NativeDagEngine",
            "torch": "inference.torch_dag_engine:TorchDagEngine",
        },
        unsupported={
            "export": "only halfpint's own engines can run a DAG",
            "prune": "a DAG cannot be pruned",
            "teach": "a DAG is a weaker teacher than a transformer, and slower to train",
            "word_level": "a DAG has no next-token distribution to compare with another model's",
            "label_smoothing": "a DAG's loss sums over paths, and has no label smoothing",
            "r_drop": "a DAG has no next-token distribution for two passes to agree on",
            "guided_alignment": "a DAG attends from its vertices, and not from target tokens",
        },
        merges_repeats=True,  # Neighbouring vertices do not know each other's choice.
    ),
}
