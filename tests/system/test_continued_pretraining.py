"""Go on pre-training tiny random models of BART's, mBART's and T5's real classes."""

import json
import re
import shutil

import pytest
import torch
import transformers

import pretrained
from halfpint import HalfpintError
from halfpint.config.teachers import TeacherSettings
from halfpint.formats import layout
from halfpint.formats.curves import read_points
from halfpint.pipeline.plan import Plan
from halfpint.teachers.huggingface import training
from halfpint.teachers.huggingface.pretraining import Denoising, pretrain
from halfpint.teachers.kinds import teacher_kind
from halfpint.training.state import TrainingState
from halfpint.utils.files import write_json, write_lines, write_tsv
from helpers import pairs, write_corpus
from project import Project

SHORT = {"updates": 8, "batch_tokens": 400, "learning_rate": 0.01, "validate_every": 4}
SANSKRIT = {"target": "sa", "new_languages": {"sa": "hi_IN"}}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    families = {name.partition("-")[0]: name for name in pretrained.DENOISERS}
    families |= {"marian": "marian", "plain t5": "t5"}
    return {key: pretrained.save(family, folder / family) for key, family in families.items()}


@pytest.fixture
def run(tmp_path):
    """Return a run's folder with cleaned text."""
    write_tsv(tmp_path / layout.TRAIN_PAIRS, pairs(30))
    write_tsv(tmp_path / layout.VALID_PAIRS, pairs(34)[30:])
    write_json(tmp_path / layout.CLEANING, {"kept": 30})
    write_lines(tmp_path / layout.MONOLINGUAL["source"], [])
    write_lines(tmp_path / layout.MONOLINGUAL["target"], (line for _, line in pairs(80)[40:]))
    return tmp_path


def kind_of(model, target="de", pretrain=SHORT, **keys):
    teacher = {"kind": "huggingface", "name": str(model), "engine": "transformers", "prefix": ""}
    languages = {"source": "en", "target": target}
    return teacher_kind(
        TeacherSettings(languages=languages, teacher=teacher | {"pretrain": pretrain} | keys)
    )


def saved_weights(run):
    return (run / "teacher/pretrained/model.safetensors").read_bytes()


@pytest.mark.parametrize(
    ("family", "source", "target"),
    [
        ("bart", "<s>.*<mask>.*</s>", "<s>[^<]+</s>"),
        ("mbart", "[^_]*<mask>.*</s>de_DE", "[^<_]+</s>de_DE"),
        ("mbart50", "de_DE.*<mask>.*</s>", "de_DE[^<]+</s>"),
        ("t5", "[^<]*<extra_id_0>.*</s>", "<extra_id_0>[^<]+(<extra_id_[1-9]>[^<]+)*</s>"),
    ],
)
def test_each_family_gets_its_own_noise_and_layout_and_learns(models, run, family, source, target):
    kind = kind_of(models[family])
    denoising = Denoising(kind, run, 1)
    corpus, tokenizer = denoising.data.corpus, denoising.model.tokenizer
    for pair in corpus.noised(range(len(corpus) - 20, len(corpus)), seed=1):
        for pattern, ids in zip((source, target), pair, strict=True):
            assert re.fullmatch(pattern, "".join(tokenizer.convert_ids_to_tokens(ids)))
    pretrain(kind, run, 1)
    points = read_points(layout.metrics(run / layout.teacher_pretraining_checkpoint("teacher")))
    first, _, last = (point["validation_loss"] for point in points if "validation_loss" in point)
    assert last < first - 0.2
    card = kind.describe(run)
    assert (card.model, card.licence) == ("teacher/pretrained", "cc-by-4.0")


def test_an_interrupted_pretraining_resumes_to_the_same_weights(models, run, monkeypatch, capsys):
    kind, save = (
        kind_of(models["bart"], pretrain=SHORT | {"trim_vocabulary": True}),
        TrainingState.save,
    )
    pretrain(kind, run, 1)
    expected = saved_weights(run)
    shutil.rmtree(run / "checkpoints")

    def save_and_die(state, *arguments, **keys):
        save(state, *arguments, **keys)
        if state.update == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(TrainingState, "save", save_and_die)
        pretrain(kind, run, 1)
    pretrain(kind, run, 1)
    assert "resumed from update 4" in capsys.readouterr().err
    assert saved_weights(run) == expected


def test_empty_lines_are_dropped_and_overlong_ones_cut_and_both_are_counted(models, run):
    write_tsv(run / layout.TRAIN_PAIRS, [("A dog runs.", "Ein Hund rennt.")])
    write_lines(run / layout.MONOLINGUAL["target"], ["", " ", "Der Hund rennt. " * 200])
    kind = kind_of(models["mbart50"], pretrain=SHORT | {"max_sentence_tokens": 4_000})
    corpus = Denoising(kind, run, 1).data.corpus
    assert (corpus.target_lengths.min() > 2, corpus.target_lengths.max()) == (True, 128)
    pretrain(kind, run, 1)
    assert kind.describe(run).pretraining["lines"] == {"read": 5, "empty": 2, "cut": 1}


@pytest.mark.parametrize("family", ["bart", "mbart", "mbart50", "t5"])
def test_trimming_keeps_the_texts_tokens_and_their_logits(models, run, family):
    keys = SANSKRIT if "mbart" in family else {}
    whole = Denoising(kind_of(models[family], **keys), run, 1).model
    kind = kind_of(models[family], pretrain={"trim_vocabulary": True}, **keys)
    Denoising(kind, run, 1).save(layout.pretrained_teacher("teacher"), 0)
    kind.describe(run).save(run, "teacher")
    trimmed = kind.load(run, 1, gpu=False).inner
    pieces = trimmed.tokenizer.convert_ids_to_tokens(range(len(trimmed.tokenizer)))
    assert {*whole.tokenizer.get_vocab()} - {*pieces} >= {
        "Ġjukebox" if family == "bart" else "▁jukebox"
    }

    def logits(model):
        source, target = pairs(1)[0]
        return model.inner(
            **model.tokenizer(source, text_target=target, return_tensors="pt")
        ).logits

    kept = whole.tokenizer.convert_tokens_to_ids(pieces)
    torch.testing.assert_close(logits(trimmed), logits(whole)[..., kept])
    assert trimmed.tokenizer.unk_token_id not in trimmed.source_ids(["a dog"])[0]
    assert len(trimmed.n_best(["A dog runs."], beam=2)[0]) == 2


@pytest.mark.parametrize("family", ["mbart", "mbart50"])
def test_a_new_code_starts_from_its_relative_and_lasts_through_the_fine_tune(models, run, family):
    kind = kind_of(models[family], train={"updates": 2, "batch_tokens": 400}, **SANSKRIT)

    def distance(model):
        rows = model.tokenizer.convert_tokens_to_ids(["sa_XX", "hi_IN"])
        return model.inner.get_input_embeddings().weight[rows].diff(dim=0).norm()

    assert distance(Denoising(kind, run, 1).model) == 0
    pretrain(kind, run, 1)
    kind.prepare(run, 1).save(run, "teacher")
    teacher = kind.load(run, 1, gpu=False).inner
    assert distance(teacher) > 0
    assert teacher.direction.codes == "en_XX to sa_XX"
    assert teacher.tokenizer.convert_ids_to_tokens(teacher.direction.generate_options.values()) == [
        "sa_XX"
    ]


def plan_for(model, folder, target="de", **keys):
    config = {
        "languages": {"source": "en", "target": target},
        "data": {"train": {"source": "text.1", "target": "text.2"}},
        "teacher": {"kind": "huggingface", "name": str(model), "pretrain": True, **keys},
    }
    for number, path in enumerate(write_corpus(folder, "text", pairs(9)).values(), start=1):
        (folder / path).rename(folder / f"text.{number}")
    (folder / "config.yaml").write_text(json.dumps(config))
    return Plan.make([folder / "config.yaml"], {}, write_caches=False)


@pytest.mark.parametrize(
    ("family", "keys", "message"),
    [
        (
            "mbart50",
            {"target": "sa"},
            r"no target language that matches 'sa'.*borrow one, as languages: \{source: en, "
            r"target: (hi_IN|mr_IN|ne_NP)\}, or add a new code .* new_languages: \{sa: \1\}",
        ),
        ("mbart50", SANSKRIT | {"new_languages": {"sa": "hi"}}, "no code 'hi' .* such as .*hi_IN"),
        ("mbart50", SANSKRIT | {"new_languages": {"pi": "hi_IN"}}, "neither en nor sa"),
        ("mbart", {"new_languages": {"en": "de_DE"}}, "knows 'en'"),
        ("bart", SANSKRIT, "only mBART takes new_languages"),
        ("marian", {}, "marian model, and only BART, mBART and T5"),
        ("plain t5", {}, "no sentinel tokens"),
        ("t5", {"pretrain": {"shuffle_distance": 2}}, "cannot put shuffled words back"),
        ("bart", {"pretrain": {"dropout": 0.3}}, "keeps its dropout"),
        ("mbart", SANSKRIT | {"pretrain": False}, "nothing would teach them"),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(models, tmp_path, family, keys, message):
    with pytest.raises(HalfpintError, match=message):
        plan_for(models[family], tmp_path, **keys)


def test_planning_says_what_memory_mbart_50_needs_from_its_config_alone(models, tmp_path, capsys):
    transformers.AutoTokenizer.from_pretrained(models["mbart50"]).save_pretrained(
        tmp_path / "large"
    )
    transformers.MBartConfig(vocab_size=250_054).save_pretrained(tmp_path / "large")
    plan_for(tmp_path / "large", tmp_path, "sa", languages={"source": "en", "target": "hi_IN"})
    message = capsys.readouterr().err
    assert "has 610,879,488 parameters" in message
    assert "trim_vocabulary" in message
    whole, trimmed = map(float, re.findall(r"([\d.]+) GB", message)[:2])
    assert 0.4 < trimmed / whole < 0.6


def test_one_sentence_that_does_not_fit_turns_on_gradient_checkpointing(
    models, run, monkeypatch, capsys
):
    kind, summed_loss, fits = kind_of(models["mbart50"]), training.summed_loss, True

    def loss_in_little_memory(model, smoothing, batch):
        if model.training and not (fits and model.inner.is_activation_checkpointing):
            raise MemoryError
        return summed_loss(model, smoothing, batch)

    monkeypatch.setattr(training, "summed_loss", loss_in_little_memory)
    pretrain(kind, run, 1)
    assert "Going on with gradient checkpointing" in capsys.readouterr().err
    assert kind.describe(run).pretraining["selected_update"] == 8
    fits = False
    with pytest.raises(HalfpintError, match=r"with one pair of \d+ tokens.*trim_vocabulary: true"):
        pretrain(kind_of(models["mbart50"], pretrain=SHORT | {"mask_ratio": 0.2}), run, 1)


@pytest.mark.slow
def test_a_run_pretrains_once_for_both_directions_and_for_any_fine_tune(models, tmp_path):
    project = Project.create(tmp_path)
    with project.config() as config:
        teacher = {
            "name": str(models["mbart50"]),
            "pretrain": SHORT,
            "train": SHORT,
            "check": False,
        }
        config["teacher"] = {"kind": "huggingface", "beam": 1, **teacher}
        config["languages"]["both_directions"] = True
        config["students"]["student"]["train"]["updates"] = 5
        config["distill"] = {"shards": 1}
    assert project.ask("estimate", "--json")["stages"]["pretrain_teacher"]["jobs"] == 1
    assert "pre-trained further to update 8 on 800 lines" in project.run("all")
    assert "Training curves of teacher.denoising" in (project.results / layout.PAGE).read_text()
    with project.config() as config:
        config["teacher"]["train"]["updates"] = 9
    assert project.planned("teacher") == {"finetune_teacher", "teacher"}
