"""Test Hugging Face teachers: t5-small itself, and tiny random models of the other families."""

import re
import shutil

import ctranslate2
import huggingface_hub
import pytest
import safetensors.torch
import transformers

import pretrained
from halfpint import HalfpintError
from halfpint.config.teachers import TeacherSettings
from halfpint.formats import layout
from halfpint.teachers.filtering import drop_reason
from halfpint.teachers.huggingface import loading
from halfpint.teachers.kinds import teacher_kind
from halfpint.teachers.protection import ProtectedTeacher
from halfpint.training.state import TrainingState
from halfpint.utils.files import read_tsv, write_json, write_tsv
from halfpint.utils.languages import matching_code
from helpers import pairs, sentences


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pretrained")
    return {family: pretrained.save(family, folder / family) for family in pretrained.FAMILIES}


def settings_for(name, source="en", target="de", **keys):
    return TeacherSettings(
        languages={"source": source, "target": target},
        teacher={"kind": "huggingface", "name": str(name), "engine": "transformers", **keys},
    )


def describe(settings, folder):
    return teacher_kind(settings).describe(folder)


def load(settings, folder, card=None):
    card = card or describe(settings, folder)
    card.save(folder, "teacher")
    return card, teacher_kind(settings).load(folder, 1, gpu=True).inner


def test_t5_small_translates_with_its_revision_and_licence_on_record(tmp_path):
    card, teacher = load(settings_for("google-t5/t5-small"), tmp_path)
    assert re.fullmatch("[0-9a-f]{40}", card.revision)
    assert (card.licence, card.direction) == ("apache-2.0", "translate English to German: ")
    house, blank, thanks = teacher.n_best(["The house is wonderful.", "", "Thank you."], beam=3)
    assert (house[0], len(house), blank) == ("Das Haus ist wunderbar.", 3, [""])
    assert "dank" in thanks[0].lower()
    with pytest.raises(HalfpintError, match=r"en to uk\. The nearest are: en to "):
        describe(settings_for("google-t5/t5-small", target="uk"), tmp_path)


@pytest.mark.parametrize(
    ("family", "source_starts", "source_ends", "output_starts"),
    [
        ("marian", "▁A", "</s>", "<pad>"),
        ("marian-multi", ">>deu<<▁A", "</s>", "<pad>"),
        ("nllb", "eng_Latn▁A", "</s>", "</s>deu_Latn"),
        ("m2m100", "__en__▁A", "</s>", "</s>__de__"),
        ("mbart", "▁A", "</s>en_XX", "de_DE"),
        ("mbart50", "en_XX▁A", "</s>", "</s>de_DE"),
        ("t5", "▁auf▁deutsch:▁A", "</s>", "<pad>"),
        ("madlad", "▁<2de>▁A", "</s>", "<pad>"),
    ],
)
def test_each_family_gets_its_language_tokens_or_prefix(
    folders, tmp_path, monkeypatch, family, source_starts, source_ends, output_starts
):
    card, teacher = load(settings_for(folders[family], target="de-AT"), tmp_path)
    assert (card.name, card.licence) == (family, "cc-by-4.0")
    generate, seen = teacher.inner.generate, []

    def watched(**arguments):
        seen.extend([arguments["input_ids"], generate(**arguments)])
        return seen[-1]

    monkeypatch.setattr(teacher.inner, "generate", watched)
    (n_best,) = teacher.n_best(["A dog."], beam=2)
    source, output = (
        "".join(teacher.tokenizer.convert_ids_to_tokens(ids[0].tolist())) for ids in seen
    )
    assert source.startswith(source_starts)
    assert source.endswith(source_ends)
    assert output.startswith(output_starts)
    assert len(n_best) == 2
    assert not re.search("deu_Latn|__de__|de_DE", "".join(n_best))


@pytest.mark.parametrize(
    ("family", "keys", "near"),
    [
        ("marian", {"target": "nl"}, "are de"),
        ("marian", {"source": "de", "target": "en"}, "are en"),
        ("marian-multi", {"target": "nds"}, "nld"),
        ("nllb", {"target": "dea"}, "deu_Latn"),
        ("nllb", {"target": "sr-Latn"}, "srp_Cyrl"),
        ("nllb", {"languages": {"source": "en", "target": "zh-Bopo"}}, "zho_Hans, zho_Hant"),
        ("m2m100", {"source": "enx"}, "are en"),
        ("mbart50", {"target": "da"}, "de_DE"),
        ("m2m100", {"target": "zh-TW"}, "are zh, which is written in Hans, not Hant"),
        ("m2m100", {"target": "sr-Latn"}, "are sr, which is written in Cyrl"),
        ("mbart50", {"target": "zh-TW"}, "zh_CN"),
        ("t5", {"target": "nl"}, "en to de"),
        ("madlad", {"target": "da"}, "are de"),
    ],
)
def test_a_language_that_the_model_lacks_is_refused_with_near_matches(
    folders, tmp_path, family, keys, near
):
    with pytest.raises(HalfpintError, match=f"(nearest|Related codes).*{near}"):
        describe(settings_for(folders[family], **keys), tmp_path)


def test_t5_small_runs_in_int8_with_the_card_that_old_journals_were_keyed_by(tmp_path):
    card, teacher = load(settings_for("google-t5/t5-small", engine="auto"), tmp_path)
    assert (teacher.engine, teacher.dtype) == ("ctranslate2", "int8")
    assert (card.dtype, "engine" in card.model_dump(exclude_defaults=True)) == ("fp32", False)
    house, blank = teacher.n_best(["The house is wonderful.", ""], beam=3)
    assert (house[0], len(house), blank) == ("Das Haus ist wunderbar.", 3, [""])


@pytest.fixture
def unsaturated_sums(monkeypatch):
    """Multiply the int8 weights in fp32. Without VNNI, sums saturate, which sways a tiny model."""
    translator = ctranslate2.Translator
    monkeypatch.setattr(
        ctranslate2, "Translator", lambda folder, **_: translator(folder, compute_type="float32")
    )


@pytest.mark.parametrize("family", pretrained.FAMILIES)
def test_each_family_gives_the_same_lines_in_int8(folders, tmp_path, family, unsaturated_sums):
    corpus = [("A dog.", "Hund"), ("The cat sleeps.", "Katze")]
    _, teacher = load(settings_for(folders[family]), tmp_path)
    pretrained.memorize(teacher, corpus, tmp_path / "trained")
    _, teacher = load(settings_for(tmp_path / "trained", engine="auto"), tmp_path)
    assert teacher.engine == "ctranslate2"
    n_best_lists = teacher.n_best(list(dict(corpus)), beam=2)
    assert [best for best, _ in n_best_lists] == ["Hund", "Katze"]


def test_int8_keeps_to_the_models_generation_config(folders, tmp_path, unsaturated_sums):
    _, teacher = load(settings_for(folders["marian"]), tmp_path)
    pretrained.memorize(teacher, [("A dog.", "Hund")], tmp_path / "trained")
    config = transformers.GenerationConfig.from_pretrained(tmp_path / "trained")
    config.bad_words_ids = [
        [teacher.tokenizer.convert_tokens_to_ids(token)] for token in ("u", "<pad>")
    ]
    config.save_pretrained(tmp_path / "trained")
    _, teacher = load(settings_for(tmp_path / "trained", engine="auto"), tmp_path)
    ((best,),) = teacher.n_best(["A dog."], beam=1)
    assert (teacher.engine, best[0], "u" in best) == ("ctranslate2", "H", False)


def test_a_model_that_int8_would_change_stays_in_transformers(
    folders, tmp_path, monkeypatch, capsys
):
    _, teacher = load(settings_for(folders["marian"]), tmp_path)
    teacher.inner.get_output_embeddings().weight.data[teacher.tokenizer.pad_token_id] = 1
    teacher.switch_to_int8()
    assert "starts Marian's decoder from zeros" in capsys.readouterr().err
    monkeypatch.setattr("halfpint.teachers.huggingface.int8.MAX_PROBE_ERROR", 0)
    _, other = load(settings_for(folders["t5"], engine="auto"), tmp_path)
    assert "log-probabilities are off" in capsys.readouterr().err
    assert teacher.engine == other.engine == "transformers"
    assert len(other.n_best(["A dog."], beam=2)[0]) == 2


def test_t5_small_keeps_spans_and_its_unknown_tokens_are_seen(tmp_path):
    teacher = ProtectedTeacher(load(settings_for("google-t5/t5-small"), tmp_path)[1])
    lines = ["Austria exports oil.", "Delete {count} files?", "Press <b>Save</b>."]
    oil, files, save = (best for best, *_ in teacher.n_best(lines, beam=4))
    assert drop_reason(lines[0], oil, None) == "unknown_token"
    assert "{count}" in files
    assert re.search("<b>.+</b>", save)


def test_french_keeps_its_space_before_a_question_mark(tmp_path, monkeypatch):
    _, teacher = load(settings_for("google-t5/t5-small", target="fr"), tmp_path)
    ids = teacher.tokenizer(["Où est le chien ?"], return_tensors="pt").input_ids
    monkeypatch.setattr(teacher.inner, "generate", lambda **_: ids)
    assert teacher.n_best(["Where is the dog?"], beam=1) == [["Où est le chien ?"]]


def test_a_downloaded_teacher_loads_with_no_network(tmp_path):
    settings = settings_for("google-t5/t5-small")
    teacher_kind(settings).download(tmp_path)
    requests = []

    def refuse():
        requests.append("a connection")
        raise ConnectionError

    original = huggingface_hub.utils._http._GLOBAL_CLIENT_FACTORY
    huggingface_hub.set_client_factory(refuse)
    try:
        card, _ = load(settings, tmp_path)
        assert (card.licence, requests) == ("apache-2.0", [])
        assert "unknown" in loading.read_licence(settings.teacher, "another-revision")
    finally:
        huggingface_hub.set_client_factory(original)


@pytest.mark.parametrize(
    ("language", "code"), [("pt-BR", "pob"), ("pt", "por"), ("pt-PT", "por"), ("ko", "kor_Hang")]
)
def test_a_variety_gets_its_own_code(language, code):
    assert matching_code(language, ["por", "pob", "kor_Hang", "kor_Latn"]) == code


@pytest.mark.parametrize("family", ["marian", "nllb", "mbart50", "t5"])
def test_a_checkpoint_that_lacks_a_matrix_or_is_untied_is_refused(folders, tmp_path, family):
    file = shutil.copytree(folders[family], tmp_path / "model") / "model.safetensors"
    tensors = safetensors.torch.load_file(folders[family] / file.name)
    embedding = next(tensors[name] for name in tensors if "shared" in name)
    lost = next(name for name in tensors if name.endswith(("q_proj.weight", "q.weight")))
    for damaged, problem in [
        ({name: tensors[name] for name in tensors.keys() - {lost}}, f"lacks {lost}"),
        (tensors | {"lm_head.weight": embedding + 1}, "output layer that differs"),
    ]:
        safetensors.torch.save_file(damaged, file, {"format": "pt"})
        with pytest.raises(HalfpintError, match=problem):
            describe(settings_for(file.parent), tmp_path)


def test_a_script_is_inferred_and_a_prefix_overrules(folders, tmp_path):
    card = describe(settings_for(folders["nllb"], "zh-TW", "ar"), tmp_path)
    assert card.direction == "zho_Hant to arb_Arab"
    card = describe(settings_for(folders["t5"], target="nl", prefix="In Dutch: "), tmp_path)
    assert card.direction == "In Dutch: "


def test_a_line_past_the_models_positions_is_left_empty(folders, tmp_path):
    _, teacher = load(settings_for(folders["marian"]), tmp_path)
    assert teacher.n_best([" ".join(sentences(20)), "42"], beam=1) == [[""], ["42"]]


def test_a_damaged_or_unsuitable_model_gets_one_line(folders, tmp_path):
    damaged = shutil.copytree(folders["t5"], tmp_path / "damaged")
    (damaged / "model.safetensors").write_bytes(b"cut off")
    transformers.GPT2Config().save_pretrained(tmp_path / "gpt")
    for name, words in [
        ("damaged", "cannot load the teacher"),
        ("gpt", "not a sequence-to-sequence"),
    ]:
        with pytest.raises(HalfpintError, match=words) as error:
            describe(settings_for(tmp_path / name), tmp_path)
        assert "\n" not in str(error.value)


def finetune(name, folder):
    write_tsv(folder / layout.TRAIN_PAIRS, pairs(60))
    write_tsv(folder / layout.VALID_PAIRS, sorted(pairs(60), key=lambda pair: len(pair[0]))[:2])
    train = {"updates": 8, "batch_tokens": 400, "learning_rate": 0.02, "checkpoint_every": 4}
    settings = settings_for(name, train=train | {"precision": "fp32"})
    write_json(folder / layout.CLEANING, {"kept": len(list(read_tsv(folder / layout.TRAIN_PAIRS)))})
    card = teacher_kind(settings).prepare(folder, threads=1)
    return load(settings, folder, card)


@pytest.mark.parametrize("family", ["marian-multi", "nllb", "m2m100", "mbart", "mbart50", "t5"])
def test_finetuning_lowers_the_loss_and_the_teacher_is_the_tuned_model(
    folders, tmp_path, capsys, family
):
    card, teacher = finetune(folders[family], tmp_path)
    before, after = map(float, re.findall(r"BLEU \S+  loss (\S+)", capsys.readouterr().err))
    assert after < before - 0.2
    original_card, original = load(settings_for(folders[family]), tmp_path)
    assert teacher.direction == original.direction
    assert card.sha256 != original_card.sha256
    same = teacher.inner.get_input_embeddings().weight.equal(
        original.inner.get_input_embeddings().weight
    )
    assert same == (card.selected_update == 0)


def test_finetuning_resumes_to_the_same_bytes(folders, tmp_path, monkeypatch, capsys):
    unbroken, _ = finetune(folders["nllb"], tmp_path / "unbroken")
    save = TrainingState.save

    def save_and_die(state, path, **keys):
        save(state, path, **keys)
        if state.update == 4:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(TrainingState, "save", save_and_die)
        with pytest.raises(KeyboardInterrupt):
            finetune(folders["nllb"], tmp_path)
    resumed, _ = finetune(folders["nllb"], tmp_path)
    assert "resumed from update 4" in capsys.readouterr().err
    assert resumed == unbroken
