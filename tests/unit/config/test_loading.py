"""Test config loading, and the checks that reject a config before any job starts."""

import json
import unicodedata

import pytest

from halfpint import HalfpintError
from halfpint.config.distillation import Augment
from halfpint.config.loading import load_config
from halfpint.pipeline.plan import Plan, settings_json
from halfpint.stages.corpus import CleanCorpus
from helpers import pairs, random_model, write_corpus

MINIMAL = "languages: {source: en, target: de}\ndata:\n  train: [{source: a.en, target: a.de}]\n"
COMMAND_TEACHER = "teacher: {kind: command, run: cat}\n"
MODEL_TEACHER = "teacher: {kind: halfpint, path: model}\n"
WORD_LEVEL = "distill: {word_level: 0.5}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **overrides):
        (tmp_path / "run.yaml").write_bytes(text.encode())
        return load_config([tmp_path / "run.yaml"], overrides)

    return load


def student(settings):
    return f"students: {{small: {settings}}}"


def test_norwegian_is_not_false_and_3e_4_is_a_number(load):
    config = load(MINIMAL.replace("en,", "no,", 1) + "finetune: {learning_rate: 3e-4}")
    assert config.languages.source == "no"
    assert config.finetune.learning_rate == 0.0003


def test_a_bom_crlf_and_decomposed_unicode_do_not_change_a_config(load):
    text = MINIMAL + "name: übung\nfinetune:\n"
    assert load("\ufeff" + text.replace("\n", "\r\n")) == load(text)
    assert load(unicodedata.normalize("NFD", text)) == load(text)


@pytest.mark.parametrize(
    ("addition", "words"),
    [
        ("seed: 1\nseed: 2", ["line 5", 'duplicate key "seed"']),
        ("finetune:\n  updates: 1\n  updates: 2", ["line 6", "updates"]),
        ("seed: [1", ["line 4"]),
        ("vocabs: {size: 8000}", ["vocabs", "Did you mean vocab?"]),
        ("train: {updates: 5}", ["students.NAME.train"]),
        ("name: ../up", ["name:", "letters and digits"]),
        ("vocab: {size: 100}", ["vocab.size", "300"]),
        ("evaluate: {dtypes: [float16]}", ["evaluate.dtypes[0]", "'bf16'", "'int8'"]),
        ("teacher: {kind: marian}", ["teacher.kind", "huggingface", "'marian'"]),
        ("teacher: train", ["teacher:", "{kind: train}"]),
        ("teacher: {name: x}", ["teacher.name", "kind: huggingface"]),
        ("teacher: {kind: halfpint}", ["teacher.path", "required"]),
        ("teacher: {kind: train, train: {updates: 0}}", ["teacher.train", "at least 1"]),
        ("teacher: {kind: command, run: x, beam: 4}", ["teacher.beam", "program"]),
        ("teacher: {kind: command, run: ''}", ["teacher.run:"]),
        ("teacher: {kind: huggingface, name: x, train: {dropout: 0}}", ["teacher.train.dropout"]),
        ("teacher: {run: cat}", ["teacher.run", "kind: command"]),
        ("teacher: {kind: command, run: [x, 0.10]}", ["teacher.run", "quotes"]),
        ("teacher: {kind: command, run: [x, true]}", ["teacher.run", "quotes"]),
        (
            "teacher: {kind: huggingface, name: x, revision: 0123456}",
            ["teacher.revision", "quotes"],
        ),
        ("back_translation: {kind: train}", ["back_translation", "data.mono.target"]),
        ("distill: {references: 0.5}", ["distill.references", "needs a teacher"]),
        (COMMAND_TEACHER + "distill: {references: 20}", ["distill.references", "1"]),
        (
            COMMAND_TEACHER + "distill: {back_translations: 0.5}",
            ["back_translation: {kind: train}"],
        ),
        (
            COMMAND_TEACHER + "distill: {closest_to_reference: true}",
            ["closest_to_reference", "n-best"],
        ),
        (COMMAND_TEACHER + "distill: {word_level: 0.5}", ["distill.word_level", "one vocabulary"]),
        ("vocab: {from: a, size: 8000}", ["vocab:", "Remove size"]),
        (student("{baseline: true}"), ["students.small.baseline", "needs a teacher"]),
        (student("{augment: {uppercase: 0.1}}"), ["small.augment.uppercase", "upper_case?"]),
        ("export: [marain]", ["export[0]", "Did you mean marian?"]),
        ("shortlist: {first: 50}", ["shortlist.first", "Use frequent"]),
        ("shortlist: 50", ["shortlist", "true, false or auto"]),
        ("gates: {max_size: 1}", ["gates.max_size", "max_bytes"]),
        ("gates: {max_teacher_bleu_loss: 1}", ["gates.max_teacher_bleu_loss", "no teacher"]),
        ("name: 1.10", ["name:", "quotes"]),
        ("vocab: 8000", ["vocab:", "{size: 8000}"]),
        ("  test: [{source: t.en, target: t.de}]", ["data.test", "have names"]),
        (student("{model: tiny}"), ["small.model", "{preset: tiny}"]),
        ("finetune: {quantize_biases: true}", ["finetune.quantize_biases", "fp32", "Remove"]),
        ("finetune: {learning_rate: .nan}", ["finetune.learning_rate"]),
        ("finetune: {updates: true}", ["finetune.updates"]),
        ("finetune: 300", ["finetune: expected keys"]),
        ("  valid: {source: v.en}", ["data.valid.target", "required"]),
        ("  test: {source: t.en, target: t.de}", ["data.test", "have names"]),
        ("  valid: {source: 'https://x.example/v', target: v}", ["data.valid.source", "sha256"]),
        ("  valid: {source: a, target: b, encoding: klingon}", ["encoding", "latin1"]),
        (student("{model: {width: 100, heads: 8}}"), ["small.model", "width (100)", "heads (8)"]),
        (student("{model: {preset: tiny, width: 100}}"), ["width (100)", "heads (8)"]),
        (student("{model: {preset: mikro}}"), ["model.preset", "Did you mean micro?"]),
        (
            student("{train: {batch_size: 16}}"),
            ["train.batch_size", "batch_tokens", "not sentences"],
        ),
        (
            student("{train: {batch_tokens: 16}}"),
            ["batch_tokens", "not sentences", "longest sentence"],
        ),
        (student("{train: {quantize_bits: 8}}"), ["small.train.quantize_bits", "bits: [8]"]),
        (student("{train: {precision: fp16}}"), ["precision", "bf16 or fp32"]),
        (student("{train: {updates: 0}}"), ["small.train", "updates"]),
    ],
)
def test_an_invalid_config_names_the_key_and_the_remedy(load, addition, words):
    with pytest.raises(HalfpintError, match=r"run\.yaml") as error:
        load(MINIMAL + addition)
    for word in words:
        assert word in str(error.value)


def test_paths_are_relative_to_the_file_that_sets_them(tmp_path, monkeypatch):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/run.yaml").write_text(MINIMAL)
    (tmp_path / "more.yaml").write_text("data: {valid: {source: '{v} $(x).en', target: v.de}}")
    monkeypatch.chdir(tmp_path / "base")
    data = load_config([tmp_path / "base/run.yaml", tmp_path / "more.yaml"]).data
    assert data.train[0].source.path == tmp_path / "base/a.en"
    assert data.valid.source.path == tmp_path / "{v} $(x).en"


def test_model_paths_and_commands_are_relative_to_the_config(load, tmp_path):
    (tmp_path / "local").mkdir()
    config = load(MINIMAL + COMMAND_TEACHER + "vocab: {from: v}\n" + student("{init_from: m}"))
    assert config.teacher.folder == tmp_path
    assert config.vocab.from_model == tmp_path / "v"
    assert config.students["small"].init_from == tmp_path / "m"
    folders = [
        load(f"{MINIMAL}teacher: {{kind: huggingface, name: {name}}}").teacher.folder
        for name in ("local", "./absent", "google-t5/t5-small")
    ]
    assert folders == [tmp_path / "local", tmp_path / "absent", None]


def test_a_later_teacher_of_another_kind_replaces_the_earlier_one(load):
    text = MINIMAL + "teacher: {kind: train, train: {updates: 7}}"
    assert load(text, teacher={"kind": "none"}).teachers == {}
    assert load(text, teacher={"kind": "train", "beam": "2"}).teacher.train.updates == 7


def test_switches_take_words_or_settings(load):
    for word, expected in [
        ("on", Augment()),
        ("false", None),
        ("null", None),
        ("{joined: 1}", Augment(joined=1)),
    ]:
        config = load(MINIMAL + student(f"{{augment: {word}}}"))
        assert config.students["small"].augmentation == expected
    for value, updates in [("true", 7), ("{updates: 9}", 9)]:
        students = student(f"{{train: {{updates: 7}}, baseline: {value}}}")
        config = load(MINIMAL + COMMAND_TEACHER + students)
        assert config.students["small"].baseline_training.updates == updates


def test_command_line_strings_are_parsed(load):
    config = load(MINIMAL, finetune={"dropout": "0.2"}, data={"clean": {"max_words": "false"}})
    assert config.finetune.dropout == 0.2
    assert config.data.clean.max_words is None


def test_a_single_value_becomes_a_list(load):
    config = load(MINIMAL + "evaluate: {dtypes: int8}\nquantize: {bits: 8}")
    assert (config.evaluate.dtypes, config.quantize.bits) == (["int8"], [8])


@pytest.mark.parametrize(
    ("addition", "words"),
    [
        ("teacher: {kind: halfpint, path: absent}", ["teacher.path", "is not a file"]),
        ("teacher: {kind: huggingface, name: ./absent}", ["teacher.name", "config.json"]),
        ("vocab: {from: a.en}", ["vocab.from", "a.en"]),
        ("vocab: {from: results/default/model}", ["vocab.from", "another name"]),
        (
            "  mono: {target: a.de}\nback_translation: {kind: halfpint, path: model}",
            ["back_translation.path", "translates en to de, not de to en"],
        ),
        (student("{init_from: model, model: {width: 64}}"), ["small.model", "another width"]),
        (WORD_LEVEL + MODEL_TEACHER, ["distill.word_level", "Point vocab.from"]),
        (
            WORD_LEVEL + "teacher: {kind: train}\n" + student("{init_from: model}"),
            ["student small keeps the vocabulary of its init_from"],
        ),
    ],
)
def test_an_incompatible_model_is_rejected_before_any_job(tmp_path, monkeypatch, addition, words):
    monkeypatch.chdir(tmp_path)
    write_corpus(tmp_path, "a", pairs(3))
    for path in ("model", "results/default/model"):
        random_model().save(tmp_path / path)
    (tmp_path / "run.yaml").write_text(MINIMAL + addition)
    with pytest.raises(HalfpintError) as error:
        Plan.make([tmp_path / "run.yaml"], {})
    for word in words:
        assert word in str(error.value)


def test_the_demo_config_is_a_base_for_overrides_unless_they_set_data(tmp_path):
    assert Plan.make([], {"seed": 2}).config.name == "demo"
    overrides = {
        "languages": {"source": "en", "target": "de"},
        "data": {"train": write_corpus(tmp_path, "a", pairs(3))},
    }
    config = Plan.make([], overrides).config
    assert (config.name, config.vocab.size) == ("default", None)


def test_missing_and_altered_files_are_rejected_before_any_job(tmp_path):
    path = tmp_path / "run.yaml"
    path.write_text(MINIMAL)
    with pytest.raises(HalfpintError, match=r"data\.train\[0\]\.source: .*a\.en is not a file"):
        Plan.make([path], {})
    write_corpus(tmp_path, "a", pairs(3))
    path.write_text(MINIMAL.replace("a.en", f"{{path: a.en, sha256: {'a' * 64}}}"))
    with pytest.raises(HalfpintError, match=r"a\.en has sha256"):
        Plan.make([path], {})


def test_a_plan_survives_serialization_for_cluster_jobs(tmp_path):
    write_corpus(tmp_path, "a", pairs(3))
    (tmp_path / "run.yaml").write_text(
        MINIMAL
        + "  clean: {max_ratio: off}\nvocab: {from: model}\n"
        + WORD_LEVEL
        + MODEL_TEACHER
        + student("{augment: true, baseline: {updates: 3}, init_from: model}")
    )
    random_model().save(tmp_path / "model")
    plan = Plan.make([tmp_path / "run.yaml"], {})
    assert Plan.model_validate_json(plan.model_dump_json()) == plan
    assert json.loads(settings_json(CleanCorpus(plan).settings))["clean"] == {"max_ratio": None}


@pytest.mark.parametrize("variable", ["HALFPINT_DEVICE", "HALFPINT_KERNEL"])
def test_an_invalid_environment_variable_is_rejected_before_any_job(monkeypatch, variable):
    monkeypatch.setenv(variable, "gpu")
    with pytest.raises(HalfpintError, match=f"{variable}=gpu"):
        Plan.make([], {})


def test_a_language_unknown_to_the_filter_is_rejected_before_any_job(tmp_path):
    (tmp_path / "run.yaml").write_text(
        MINIMAL.replace("de}", "dea}", 1) + "  clean: {language_filter: on}"
    )
    with pytest.raises(HalfpintError, match=r"language_filter.*'dea'.*nearest codes are da, de,"):
        Plan.make([tmp_path / "run.yaml"], {})


@pytest.mark.parametrize(
    "text",
    [
        "data: &a {train: *a}",
        "data: &a [*a, *a]",
        "a0: &a0 [x, x]\n"
        + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
        "data: " + "[" * 3000 + "]" * 3000,
    ],
    ids=["mapping", "list", "billions", "deep"],
)
def test_anchors_that_never_end_are_refused(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(HalfpintError, match="inside its own anchor"):
        load_config([tmp_path / "a.yaml"])
