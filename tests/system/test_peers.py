"""Run small models in the real Bergamot, Marian and CTranslate2. `make test-peers` runs these."""

import gzip
import shutil
from dataclasses import replace
from functools import partial
from statistics import fmean

import numpy as np
import peers
import pytest
from engine_alone import translate_raw
from sentencepiece import SentencePieceProcessor

import opus_mt
from halfpint import Translator
from halfpint.converters import marian_shortlist
from halfpint.formats.model_file import ModelFile
from halfpint.metrics.scoring import Scorer
from helpers import DECODERS, assert_one_clear_line, halfpint, pairs, random_model, write_corpus
from project import Project

pytestmark = pytest.mark.peers

CORPUS = pairs(6_500)
TRAIN, VALID, TEST = CORPUS[:6_000], CORPUS[6_000:6_100], CORPUS[6_100:]
SOURCES, REFERENCES = map(list, zip(*TEST, strict=True))
BERGAMOTS = {
    "native": peers.bergamot,
    "avx2": partial(peers.bergamot, avx2=True),
    "wasm": peers.bergamot_wasm,
}
MARIAN_DECODERS = {
    "ssru": "--transformer-decoder-autoreg rnn --dec-cell ssru --transformer-ffn-activation relu",
    "attention": "",  # With Marian's default activation, swish.
}
bleu = Scorer(REFERENCES, "de").bleu


def agreement(first, second):
    return fmean(a == b for a, b in zip(first, second, strict=True))


def run_halfpint(*arguments):
    result = halfpint(*arguments)
    assert result.returncode == 0, result.stderr


@pytest.fixture(scope="module")
def students(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("students"))
    write_corpus(project.data, "train", TRAIN)
    write_corpus(project.data, "valid", VALID)
    architecture = {"width": 64, "feed_forward": 256, "encoder_layers": 2, "decoder_layers": 2}
    train = {"updates": 800, "batch_tokens": 800, "learning_rate": 0.006, "dropout": 0}
    with project.config() as config:
        config["students"] = {
            decoder: {
                "model": architecture | {"decoder": decoder},
                "train": train | {"validate_every": 400},
            }
            for decoder in DECODERS
        }
        config["students"]["attention"]["export"] = ["bergamot", "marian", "ctranslate2"]
        config |= {"export": ["bergamot", "marian"], "shortlist": {"frequent": 40, "best": 20}}
    project.run("export", "--max-threads", "1")
    return project.results / "students"


def translate_with_halfpint(students, decoder, stage):
    return translate_raw(Translator(students / decoder / f"model.{stage}.safetensors"), SOURCES)


@pytest.mark.parametrize("build", BERGAMOTS)
@pytest.mark.parametrize("decoder", DECODERS)
def test_bergamot_loses_at_most_0_3_bleu(students, decoder, build):
    assert ModelFile.load(students / decoder / "model.int8.safetensors").shortlist
    hypotheses = BERGAMOTS[build](students / decoder / "export/bergamot", SOURCES)
    assert bleu(hypotheses) >= bleu(translate_with_halfpint(students, decoder, "int8")) - 0.3 > 80


@pytest.mark.parametrize("decoder", DECODERS)
def test_bergamot_places_tags_by_the_guided_alignment(students, decoder):
    lines = [line.replace(" dog ", " <b>dog</b> ") for line in SOURCES if line.count(" dog ") == 1]
    outputs = peers.bergamot(students / decoder / "export/bergamot", lines, html=True)
    assert fmean("<b>Hund</b>" in output for output in outputs) > 0.9


@pytest.mark.parametrize("build", BERGAMOTS)
def test_bergamot_runs_a_per_row_model_with_no_shortlist_or_calibration_data(
    students, tmp_path, build
):
    model = students / "ssru/model.fp32.safetensors"
    run_halfpint("binarize", "--model", model, "--output", tmp_path / "int8")
    run_halfpint("export", "--model", tmp_path / "int8", "--to", "bergamot", "--output", tmp_path)
    expected = translate_raw(Translator(tmp_path / "int8"), SOURCES)
    assert bleu(BERGAMOTS[build](tmp_path, SOURCES)) >= bleu(expected) - 0.3


@pytest.mark.parametrize("build", BERGAMOTS)
def test_weights_and_inputs_at_their_limits_do_not_saturate(tmp_path, build):
    # The last norm outputs its bias, all ones. Piece 300 sums to more than 301 unless pairs clip.
    model = random_model(width=64, feed_forward=64)
    model.tensors["decoder.1.feed_forward.norm.weight"][:] = 0
    model.tensors["decoder.1.feed_forward.norm.bias"][:] = 1
    model.tensors["embedding.bias"][:] = model.tensors["embedding.weight"][:] = 0
    model.tensors["embedding.weight"][300], model.tensors["embedding.weight"][301] = 1, 0.45
    replace(model, scales="tensor").save(tmp_path / "model")
    run_halfpint(
        "export", "--model", tmp_path / "model", "--to", "bergamot", "--output", tmp_path / "out"
    )
    (hypothesis,) = BERGAMOTS[build](tmp_path / "out", ["The dog sleeps."])
    assert hypothesis.startswith(model.vocabulary.decode([300] * 3))


@pytest.mark.parametrize("decoder", DECODERS)
def test_marian_gives_our_fp32_lines(students, decoder):
    hypotheses = peers.marian_translate(students / decoder / "export/marian/decoder.yml", SOURCES)
    assert agreement(hypotheses, translate_with_halfpint(students, decoder, "fp32")) >= 0.99


def test_marian_accepts_our_shortlists_checksum(students, tmp_path):
    model = students / "ssru/model.int8.safetensors"
    run_halfpint("export", "--model", model, "--to", "marian", "--output", tmp_path)
    checked = "--shortlist", tmp_path / "lex.s2t.bin", 1, "--mini-batch", 1
    hypotheses = peers.marian_translate(tmp_path / "decoder.yml", SOURCES, *checked)
    assert agreement(hypotheses, translate_raw(Translator(model, "fp32"), SOURCES)) >= 0.99


def test_ctranslate2_gives_our_fp32_lines_and_our_int8_quality(students, tmp_path):
    model = students / "attention/model.fp32.safetensors"
    run_halfpint("export", "--model", model, "--to", "ctranslate2", "--output", tmp_path)
    hypotheses = peers.ctranslate2(tmp_path, SOURCES, "float32")
    assert agreement(hypotheses, translate_with_halfpint(students, "attention", "fp32")) >= 0.99
    hypotheses = peers.ctranslate2(students / "attention/export/ctranslate2", SOURCES, "int8")
    assert bleu(hypotheses) >= bleu(translate_with_halfpint(students, "attention", "int8")) - 0.3


def train_marian(folder, updates, options, vocabularies=("vocab.spm",) * 2, corpus=TRAIN):
    files = write_corpus(folder / "data", "train", corpus).values()
    options += "" if "--tied-embeddings" in options else " --tied-embeddings-all"
    options += "" if "--dim-vocabs" in options else " --dim-vocabs 200 200"
    recipe = (
        "--type transformer --dim-emb 64 --enc-depth 2 "
        "--dec-depth 2 --transformer-heads 4 --transformer-dim-ffn 128 --cpu-threads 1 -w 256 "
        "--mini-batch 32 --learn-rate 0.003 --lr-warmup 100 --cost-type ce-mean-words --seed 1 "
        f"--clip-norm 0 --overwrite --after {updates}u {options}"
    )
    flags = "-m", folder / "model.npz", "-v", *map(folder.joinpath, vocabularies), "-t", *files
    peers.marian("train", *flags, *recipe.split())
    return folder


@pytest.fixture(scope="module", params=DECODERS)
def trained(request, tmp_path_factory):
    return train_marian(tmp_path_factory.mktemp("marian"), 1200, MARIAN_DECODERS[request.param])


@pytest.fixture(scope="module")
def two_vocabularies(tmp_path_factory):
    """Return a model that Marian trained like Firefox's for Japanese, with two tables."""
    folder = tmp_path_factory.mktemp("untied")
    options = "--tied-embeddings --dim-vocabs 100 120 --transformer-ffn-activation relu"
    return train_marian(folder, 1200, options, ["srcvocab.spm", "trgvocab.spm"])


def test_two_vocabularies_import_and_return_to_every_engine(two_vocabularies, tmp_path):
    folder = two_vocabularies
    flags = "-m", folder / "model.npz", "-v", folder / "srcvocab.spm", folder / "trgvocab.spm"
    expected = peers.marian("decode", *flags, "-b", 1, "--cpu-threads", 1, "--quiet", lines=SOURCES)
    assert bleu(expected) > 50
    translator = import_translator(folder, tmp_path)
    assert translator.model.architecture.source_embedding == "separate"
    assert agreement(translate_raw(translator, SOURCES), expected) >= 0.99
    for target in ("marian", "bergamot", "ctranslate2"):
        run_halfpint(
            "export", "--model", translator.path, "--to", target, "--output", tmp_path / target
        )
    assert (
        agreement(peers.marian_translate(tmp_path / "marian/decoder.yml", SOURCES), expected)
        >= 0.99
    )
    assert (
        agreement(peers.ctranslate2(tmp_path / "ctranslate2", SOURCES, "float32"), expected) >= 0.99
    )
    assert bleu(peers.bergamot(tmp_path / "bergamot", SOURCES)) >= bleu(expected) - 2
    imported_again = import_translator(tmp_path / "bergamot", tmp_path)
    assert bleu(translate_raw(imported_again, SOURCES)) >= bleu(expected) - 2


def test_opus_mts_layout_imports_with_a_vocabulary_that_marian_wrote(tmp_path):
    models = [
        SentencePieceProcessor(model_proto=opus_mt.sentencepiece_model(side)) for side in (0, 1)
    ]

    def cut(line, side):
        return " ".join(models[side].encode(line, out_type=str))

    odd = ("yes : \" ' ~ null 1.0 - ? # \\ é \x01", "* & ! | > % @ ` [ ] { } , \x7f \x85")
    corpus = [odd, *((cut(source, 0), cut(target, 1)) for source, target in TRAIN)]
    train_marian(tmp_path, 1200, "--dim-vocabs 0 0", ["opus.vocab.yml"] * 2, corpus)
    for side, name in enumerate(("source.spm", "target.spm")):
        (tmp_path / name).write_bytes(opus_mt.sentencepiece_model(side))
    flags = "-m", tmp_path / "model.npz", "-v", *[tmp_path / "opus.vocab.yml"] * 2, "-b", 1
    lines = peers.marian(
        "decode", *flags, "--cpu-threads", 1, "--quiet", lines=[cut(line, 0) for line in SOURCES]
    )
    expected = [models[1].decode(line.split()) for line in lines]
    assert bleu(expected) > 50
    translator = import_translator(tmp_path, tmp_path)
    assert {*" ".join(odd).split(" ")} - {"\x7f"} <= {*translator.model.vocabulary.pieces()}
    assert agreement(translate_raw(translator, SOURCES), expected) >= 0.99


def translate_with_marian(folder, model, *options):
    flags = "-m", model, "-v", *[folder / "vocab.spm"] * 2
    return peers.marian(
        "decode", *flags, "-b", 1, "--cpu-threads", 1, "--quiet", *options, lines=SOURCES
    )


def import_translator(path, tmp_path, engine="native", dtype="auto"):
    run_halfpint("import", path, "--output", tmp_path / "imported")
    return Translator(tmp_path / "imported", dtype, engine)


def assert_marians_log_probabilities(folder, tmp_path):
    files = write_corpus(tmp_path, "scored", TEST[:50]).values()
    flags = "-m", folder / "model.npz", "-v", *[folder / "vocab.spm"] * 2, "-t", *files
    lines = peers.marian("score", *flags, "--word-scores", "--cpu-threads", 1, "--quiet")
    expected = [float(word) for line in lines for word in line.partition("WordScores=")[2].split()]
    for engine in ("native", "torch"):
        translator = import_translator(folder, tmp_path, engine)
        sources, targets = (
            [[*translator.model.vocabulary.encode(line), 0] for line in side[:50]]
            for side in (SOURCES, REFERENCES)
        )
        actual = translator.engine().log_probabilities(sources, targets, batch_size=16)
        assert np.abs(np.concatenate(actual) - expected).max() < 0.001


@pytest.mark.parametrize("engine", ["native", "torch"])
def test_a_model_that_marian_trained_gives_marians_lines(trained, tmp_path, engine):
    expected = translate_with_marian(trained, trained / "model.npz")
    assert bleu(expected) >= 10
    assert (
        agreement(translate_raw(import_translator(trained, tmp_path, engine), SOURCES), expected)
        >= 0.99
    )


def test_a_model_that_marian_trained_gives_marians_log_probabilities(trained, tmp_path):
    assert_marians_log_probabilities(trained, tmp_path)


@pytest.mark.parametrize("activation", ["relu", "swish"])
@pytest.mark.parametrize("decoder", DECODERS)
def test_marians_random_weights_give_marians_log_probabilities(tmp_path, decoder, activation):
    options = MARIAN_DECODERS[decoder].partition(" --transformer-ffn")[0]
    folder = train_marian(
        tmp_path / "marian", 1, f"{options} --transformer-ffn-activation {activation}"
    )
    arrays, random = dict(np.load(folder / "model.npz")), np.random.default_rng(0)
    for array in arrays.values():  # Biases start at zero, which would hide a mix-up.
        if array.dtype == np.float32:
            array += random.normal(0, 0.1, array.shape)
    np.savez(folder / "model.npz", **arrays)
    assert_marians_log_probabilities(folder, tmp_path)


def test_the_files_of_marians_converter_import(trained, tmp_path):
    shutil.copy(trained / "vocab.spm", tmp_path)
    for kind in ("float32", "intgemm8", "intgemm16"):
        peers.marian(
            "convert", "-f", trained / "model.npz", "-t", tmp_path / f"{kind}.bin", "-g", kind
        )
    plain = import_translator(trained, tmp_path).model
    np.testing.assert_equal(
        import_translator(tmp_path / "float32.bin", tmp_path).model.tensors, plain.tensors
    )
    hypotheses = translate_raw(import_translator(tmp_path / "intgemm8.bin", tmp_path), SOURCES)
    assert bleu(hypotheses) >= bleu(translate_with_marian(trained, tmp_path / "intgemm8.bin")) - 1
    refused = halfpint("import", tmp_path / "intgemm16.bin", "--output", tmp_path / "x")
    assert_one_clear_line(refused, "intgemm8")


def test_a_shortlist_from_marians_converter_allows_what_its_table_does(trained, tmp_path):
    vocabulary = import_translator(trained, tmp_path).model.vocabulary
    entries = np.random.default_rng(0).integers(2, 190, (500, 2)).tolist()
    table = "".join(f"{vocabulary.piece(a)} {vocabulary.piece(b)} 0.1\n" for a, b in entries)
    (tmp_path / "lex.s2t.gz").write_bytes(gzip.compress(table.encode()))
    flags = (
        "--shortlist",
        tmp_path / "lex.s2t.gz",
        100,
        100,
        0,
        "--dump-shortlist",
        tmp_path / "lex.bin",
    )
    peers.marian("convert", *flags, "--vocabs", *[trained / "vocab.spm"] * 2)
    with (tmp_path / "lex.bin").open("rb") as stream:
        converted = marian_shortlist.read_binary(stream, len(vocabulary))
    direct = marian_shortlist.read_lexical_table(tmp_path / "lex.s2t.gz", vocabulary)
    for piece in range(len(vocabulary)):
        assert (converted.allowed([piece]) == direct.allowed([piece])).all()


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ("--transformer-preprocess n --transformer-postprocess da", "transformer-preprocess"),
        ("--transformer-disable-position-embeddings", "transformer-disable-position-embeddings"),
        ("--right-left", "right-left"),
    ],
)
def test_marians_other_architectures_are_rejected_by_name(tmp_path, options, name):
    result = halfpint("import", train_marian(tmp_path, 1, options), "--output", tmp_path / "x")
    assert_one_clear_line(result, name)
