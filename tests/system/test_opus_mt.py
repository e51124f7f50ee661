"""Import OPUS-MT's and Firefox's kinds of model, and export to transformers."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers as hf
from safetensors.torch import load_file, save_file
from xopen import xopen

import opus_mt
from conversion import export, foreign_vocabulary, import_from, write_marian
from halfpint import HalfpintError, Translator
from halfpint.cli import main
from halfpint.converters.languages import in_firefox_name
from halfpint.formats.architecture import Architecture
from halfpint.formats.model_file import ModelFile
from halfpint.formats.vocabulary import EOS, Vocabulary
from halfpint.inference.translator import build_engine
from helpers import assert_one_clear_line, halfpint, pairs, random_model, vocabulary
from project import Project

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")

CORPUS = pairs(1_500)
TAGS = (">>deu<<", ">>nld<<", ">>pob<<")
ENGINES = ("native", "torch")


@pytest.fixture
def run_import(tmp_path, capfd):
    """Return a function that imports a model, and returns it or else the error."""

    def run(location, *options):
        capfd.readouterr()
        if main(["import", str(location), "--output", str(tmp_path / "imported"), *options]):
            (line,) = capfd.readouterr().err.splitlines()
            return line
        return ModelFile.load(tmp_path / "imported")

    return run


def scores_of(model, engine="native", dtype="fp32"):
    sides = zip(*model.vocabulary.encode_pairs(CORPUS[:5]), strict=True)
    sources, targets = ([[*ids, EOS] for ids in side] for side in sides)
    search = build_engine(model, dtype, engine, threads=1)
    return np.concatenate(search.log_probabilities(sources, targets, batch_size=2))


def with_random_weights(architecture, model_vocabulary):
    random = np.random.default_rng(0)
    shapes = architecture.shapes().items()
    tensors = {name: random.normal(0, 0.3, shape).astype(np.float32) for name, shape in shapes}
    return ModelFile("fp32", architecture, model_vocabulary, "en", "de", tensors)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    tokenizer, model = opus_mt.build(folder, init_std=0.05)
    opus_mt.train(tokenizer, model, CORPUS[1_000:], updates=200)
    return opus_mt.save(tokenizer, model, folder), tokenizer, model


def test_both_engines_give_transformers_lines(trained, run_import, tmp_path):
    (folder, *original), sources = trained, [source for source, _ in CORPUS[:1_000]]
    model = run_import(folder)
    assert (model.source_language, model.target_language, model.licence) == (
        "en",
        "de",
        "cc-by-4.0",
    )
    expected = opus_mt.translate(*original, sources)
    assert len(set(expected)) > 100
    for engine in ENGINES:
        search = Translator(tmp_path / "imported", engine=engine, threads=1).engine()
        ids = list(map(model.vocabulary.encode_source, sources))
        hypotheses = search.translate(ids, batch_size=100, beam=1, scores=False)
        lines = [model.vocabulary.target.decode(hypothesis.ids) for hypothesis in hypotheses]
        assert sum(map(str.__eq__, lines, expected)) >= 990


@pytest.mark.parametrize(
    "variant",
    [
        {},
        {"is_sorted": True, "activation_function": "relu"},
        {"scale_embedding": False},
        {"separate_vocabs": True},
        {"tags": TAGS},
    ],
    ids=str,
)
def test_each_variant_has_transformers_probabilities_and_returns_to_it(
    tmp_path, run_import, variant
):
    original = opus_mt.build(tmp_path / "a", **variant)
    model = run_import(opus_mt.save(*original, tmp_path / "a"), "--target", "de")
    assert model.architecture.start == "zero"
    corpus = [(f"{model.vocabulary.tag} {source}".strip(), target) for source, target in CORPUS[:5]]
    expected = pytest.approx(opus_mt.log_probabilities(*original, corpus), abs=2e-3)
    for engine in ENGINES:
        assert scores_of(model, engine) == expected
    assert scores_of(model.binarized(), dtype="int8") == pytest.approx(scores_of(model), abs=1)

    folder = export(model, "huggingface", tmp_path)
    loaded = hf.AutoTokenizer.from_pretrained(folder), hf.MarianMTModel.from_pretrained(folder)
    assert opus_mt.log_probabilities(*loaded, corpus) == expected


def test_a_student_runs_in_plain_transformers_and_comes_back_unchanged(tmp_path, run_import):
    student = replace(random_model("attention"), licence="mit")
    folder = export(student, "huggingface", tmp_path)
    loaded = (
        hf.AutoTokenizer.from_pretrained(folder),
        hf.AutoModelForSeq2SeqLM.from_pretrained(folder),
    )
    assert opus_mt.log_probabilities(*loaded, CORPUS[:5]) == pytest.approx(
        scores_of(student), abs=1e-3
    )
    assert 'language: ["en", "de"]\nlicense: "mit"' in (folder / "README.md").read_text()
    back = run_import(folder)
    assert back.architecture == student.architecture
    np.testing.assert_equal(back.tensors, student.tensors)
    assert back.vocabulary.encode("Füße, 犬.") == student.vocabulary.encode("Füße, 犬.")
    with pytest.raises(HalfpintError, match="transformers has no SSRU"):
        export(random_model("ssru"), "huggingface", tmp_path)


def test_a_model_of_several_targets_asks_for_one(tmp_path, run_import):
    folder = opus_mt.save(*opus_mt.build(tmp_path / "a", tags=TAGS), tmp_path / "a")
    assert "not translate into fr, but into" in run_import(folder, "--target", "fr")
    assert run_import(folder, "--target", "pt-BR").vocabulary.tag == ">>pob<<"
    assert run_import(folder).target_language == "mul"
    translator = Translator(tmp_path / "imported")
    german, dutch = (translator.translate_with_scores(["A dog."], to=code) for code in ("de", "nl"))
    assert german != dutch

    command = "translate", "--model", tmp_path / "imported"
    assert_one_clear_line(halfpint(*command), "3 target languages, such as deu", "--to")
    assert halfpint(*command, "--to", "de", stdin="A dog.\n").stdout == f"{german[0].text}\n"
    random_model().save(tmp_path / "en-de")
    with pytest.raises(HalfpintError, match="does not translate into fr, but into de"):
        Translator(tmp_path / "en-de").translate(["A dog."], to="fr")


def test_a_pickled_checkpoint_with_all_its_copies_imports_the_same(trained, tmp_path, run_import):
    folder, tokenizer, model = trained
    expected = run_import(folder)
    opus_mt.save(tokenizer, model, tmp_path / "old")
    (tmp_path / "old/model.safetensors").unlink()
    # transformers' converter used to leave a random output layer, which its config then replaced.
    torch.save(
        model.state_dict() | {"lm_head.weight": torch.ones(2, 32)},
        tmp_path / "old/pytorch_model.bin",
    )
    actual = run_import(tmp_path / "old")
    assert actual.architecture == expected.architecture
    np.testing.assert_equal(actual.tensors, expected.tensors)
    torch.save({"code": print}, tmp_path / "old/pytorch_model.bin")
    assert "holds more than tensors" in run_import(tmp_path / "old")
    (tmp_path / "old/pytorch_model.bin").write_text("access denied")
    assert "it is damaged" in run_import(tmp_path / "old")


def test_two_lists_of_pieces_are_seen_without_the_tokenizers_config(tmp_path, run_import):
    folder = opus_mt.save(*opus_mt.build(tmp_path / "a", separate_vocabs=True), tmp_path / "a")
    expected = run_import(folder).vocabulary.sha256
    (folder / "tokenizer_config.json").unlink()
    assert run_import(folder).vocabulary.sha256 == expected


def test_chinese_gets_the_tag_of_its_script(tmp_path, run_import):
    tags = ">>cmn<<", ">>cmn_Hans<<", ">>cmn_Hant<<"
    model = run_import(opus_mt.save(*opus_mt.build(tmp_path / "a", tags=tags), tmp_path / "a"))
    assert tuple(model.for_target(code).vocabulary.tag for code in ("cmn", "zh", "zh-TW")) == tags


def test_a_hub_name_is_fetched_and_its_config_is_checked_first(
    trained, tmp_path, run_import, monkeypatch
):
    assert "it has model_type: t5" in run_import("google-t5/t5-small")
    repository, commit = tmp_path / "cache/models--example--opus-mt-en-de", "a" * 40
    opus_mt.save(*trained[1:], repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    command = "import", "--output", tmp_path / "fetched"
    assert halfpint(*command, "example/opus-mt-en-de").returncode == 0
    assert ModelFile.load(tmp_path / "fetched").licence == "cc-by-4.0"
    assert_one_clear_line(halfpint(*command, "example/mistyped"), "cannot be fetched")


def _set(key, value):
    return lambda document: document.update({key: value})


@pytest.mark.parametrize(
    ("file", "edit", "cause"),
    [
        ("config.json", _set("activation_function", "gelu"), "activation_function: gelu"),
        ("config.json", _set("decoder_ffn_dim", 64), "decoder_ffn_dim: 64"),
        ("config.json", _set("encoder_layers", 3), "lacks model.encoder.layers.2"),
        ("config.json", _set("encoder_layers", 1), "holds 'model.encoder.layers.1"),
        ("config.json", _set("d_model", "wide"), "width must be a whole number"),
        ("config.json", _set("decoder_start_token_id", None), "decoder_start_token_id"),
        ("vocab.json", _set("extra", 9_999), "its ids are not those from 0"),
        ("config.json", _set("tie_word_embeddings", False), "tie_word_embeddings: false"),
        (
            "model.safetensors",
            _set("model.encoder.embed_positions.weight", torch.ones(9, 32)),
            "learned",
        ),
        ("model.safetensors", _set("model.encoder.layer_norm.bias", torch.ones(32)), "layer_norm"),
        ("target.spm", None, "lacks target.spm"),
    ],
)
def test_what_would_change_the_output_is_refused_by_name(
    trained, tmp_path, run_import, file, edit, cause
):
    path = opus_mt.save(*trained[1:], tmp_path / "edited") / file
    if not edit:
        path.unlink()
    elif path.suffix == ".json":
        edit(document := json.loads(path.read_text()))
        path.write_text(json.dumps(document))
    else:
        edit(tensors := {name: tensor.clone() for name, tensor in load_file(path).items()})
        save_file(tensors, path)
    assert cause in run_import(path.parent)


@pytest.mark.parametrize("is_sorted", [False, True])
def test_marians_zip_is_tokenized_by_its_list_of_pieces(tmp_path, run_import, is_sorted):
    pieces = [*opus_mt.pieces_of(0, 1, is_sorted=is_sorted), "yes", "~", ":", '"', "\x01", "1.0"]
    quoted = {":": '":"', '"': r'"\""', "\x01": '? "\\x01"\n'}  # As Marian writes them.
    architecture = Architecture(len(pieces), 16, 2, 16, 1, 1, "attention", activation="swish")
    model = with_random_weights(architecture, foreign_vocabulary(size=len(pieces)))
    files = {
        "opus.model1.npz.best-perplexity.npz": (
            write_marian(tmp_path, model) / "model.npz"
        ).read_bytes(),
        "opus.vocab.yml": "\n".join(f"{quoted.get(p, p)}: {n}" for n, p in enumerate(pieces)),
        "source.spm": opus_mt.sentencepiece_model(0),
        "target.spm": opus_mt.sentencepiece_model(1),
        "decoder.yml": "beam-size: 6",
        "README.md": "* download: [opus.zip](https://example.org/Tatoeba-MT-models/eng-deu/opus.zip)",
    }
    with zipfile.ZipFile(tmp_path / "opus.zip", "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    imported = run_import(tmp_path / "opus.zip")
    assert (imported.source_language, imported.target_language) == ("en", "de")
    rows = list(map(pieces.index, imported.vocabulary.pieces()))
    assert sorted(rows) == list(range(len(pieces)))
    tables = {name: model.tensors[name][rows] for name in ("embedding.weight", "embedding.bias")}
    np.testing.assert_equal(imported.tensors, model.tensors | tables)
    for side, texts in enumerate(zip(*CORPUS[:50], strict=True)):
        original = Vocabulary(opus_mt.sentencepiece_model(side))
        renumbered = (imported.vocabulary, imported.vocabulary.target)[side]
        for text in texts:
            ids = renumbered.encode(text)
            assert [pieces[rows[n]] for n in ids] == list(
                map(original.piece, original.encode(text))
            )
            assert renumbered.decode(ids) == text


@pytest.mark.parametrize("source_embedding", ["tied", "separate"])
def test_firefoxs_two_vocabularies_import_from_zstd(tmp_path, source_embedding):
    target = foreign_vocabulary(size=len(vocabulary()), eos_id=0, unk_id=1, bos_id=-1)
    both = Vocabulary.from_parts(vocabulary().serialized, target.serialized)
    model = random_model(width=64, feed_forward=64, source_embedding=source_embedding)
    model = replace(model, vocabulary=both, scales="tensor").binarized()
    (download := tmp_path / "download").mkdir()
    for path in export(model, "bergamot", tmp_path).glob("*.ende.*"):
        with xopen(download / f"{path.name.replace('ende', 'enzh_hant')}.zst", "wb") as file:
            file.write(path.read_bytes())
    imported = import_from(download)
    assert (imported.target_language, imported.vocabulary.sha256) == ("zh-Hant", both.sha256)
    for engine in ENGINES:
        assert scores_of(imported, engine) == pytest.approx(scores_of(model), abs=1e-3)

    (target_file,) = download.glob("trgvocab*")
    target_file.write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(HalfpintError, match="git lfs pull"):
        import_from(download)
    target_file.unlink()
    with pytest.raises(HalfpintError, match="only the source's vocabulary"):
        import_from(download)


@pytest.mark.parametrize("pair", ["en de", "en zh_hant", "zh_hant en", "hbs en", "en hbs", "es en"])
def test_firefoxs_names_give_their_languages(pair):
    name = f"model.{pair.replace(' ', '')}.intgemm.alphas.bin"
    assert in_firefox_name(name) == tuple(pair.split())


@pytest.mark.slow
def test_an_imported_model_teaches_and_is_trained_on_through_the_whole_workflow(
    tmp_path, run_import
):
    tokenizer, model = opus_mt.build(tmp_path / "a", separate_vocabs=True, tags=TAGS)
    model.get_decoder().embed_tokens.weight.data[-1] = 0.1
    assert run_import(opus_mt.save(tokenizer, model, tmp_path / "a")).format_version == 4
    project, parent = Project.create(tmp_path / "run"), str(tmp_path / "imported")
    with project.config() as config:
        config["teacher"] = {"kind": "halfpint", "path": parent, "beam": 1, "check": False}
        config["students"]["student"] = {
            "init_from": parent,
            "train": {"updates": 30, "learning_rate": 0.01},
        }
        config |= {"finetune": {"updates": 2}, "distill": {"shards": 1}, "export": ["huggingface"]}
    project.run("all")
    student = ModelFile.load(project.model("int8"))
    assert (student.vocabulary.tag, student.licence) == (">>deu<<", "cc-by-4.0")
    start = ModelFile.load(tmp_path / "imported").for_target("de")
    assert scores_of(student).mean() > scores_of(start).mean() + 0.5
