"""The shortlist stage. A shortlist can make a model invent words, so it has to earn its place."""

from dataclasses import replace
from pathlib import Path

from halfpint.config.stages import ShortlistSettings
from halfpint.data.dataset import EncodedCorpus
from halfpint.data.lexicon import build_shortlist
from halfpint.formats import layout
from halfpint.formats.model_file import ModelFile
from halfpint.inference.line_translator import LineTranslator
from halfpint.inference.translator import build_engine
from halfpint.metrics.scoring import Scorer
from halfpint.report.summary import MAX_SHORTLIST_LOSS, describe_shortlist_check
from halfpint.utils.files import read_tsv, write_json
from halfpint.utils.logging import info

BATCH_SIZE = 32


def add_shortlist(
    settings: ShortlistSettings,
    *,
    model: Path,
    data: Path,
    start: Path | None,
    output: Path,
    trial: Path,
) -> None:
    """Write the model again, with a shortlist if that costs little enough on validation data."""
    plain = replace(ModelFile.load(model), shortlist=None)
    sizes = settings.sizes
    shortlist = build_shortlist(
        EncodedCorpus.open(data), len(plain.vocabulary), sizes.frequent, sizes.best
    )
    if start and (inherited := ModelFile.load(start).shortlist):
        shortlist = shortlist.union(inherited)  # It knows words that the new corpus lacks.
    listed = replace(plain, shortlist=shortlist)

    sources, references = zip(*filter(all, read_tsv(layout.VALID_PAIRS)), strict=True)

    def translations(candidate: ModelFile) -> list[str]:
        engine = build_engine(candidate, "int8", settings.engine, threads=1)
        return LineTranslator(engine, plain, BATCH_SIZE, settings.beam).texts(sources)

    scorer = Scorer(references, plain.target_language)
    without, with_it = translations(plain), translations(listed)
    before, after = scorer.bleu(without), scorer.bleu(with_it)
    changed = sum(a != b for a, b in zip(without, with_it, strict=True))
    result = {
        "kept": before - after <= MAX_SHORTLIST_LOSS,
        "bleu_without": round(before, 2),
        "bleu_with": round(after, 2),
        "changed_lines": round(changed / len(sources), 4),
    }
    (listed if result["kept"] else plain).save(output)
    write_json(trial, result)
    info(describe_shortlist_check(result))
