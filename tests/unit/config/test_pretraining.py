import pytest

from halfpint import HalfpintError
from halfpint.config.defaults import recipe_for
from halfpint.config.loading import load_config
from halfpint.config.pretraining import pretraining_name, pretrainings
from halfpint.config.training import Model, TrainSettings

ONE_WAY = {"source": "en", "target": "de"}
BOTH_WAYS = ONE_WAY | {"both_directions": True}
DATA = {"train": {"source": "a.en", "target": "a.de"}, "mono": {"target": "b.de"}}


def config_with(languages=ONE_WAY, **keys):
    return load_config([], {"languages": languages, "data": DATA, **keys})


def test_a_shape_shares_one_pretraining_however_it_is_spelled():
    config = config_with(
        teacher={"kind": "train", "pretrain": True},
        back_translation={"kind": "train", "pretrain": "yes", "model": {"preset": "micro"}},
        students={
            "spelled": {"pretrain": {}, "model": {"width": 128, "decoder": "ssru"}},
            "longer": {"pretrain": {"updates": 9}, "model": {"preset": "micro"}},
            "deeper": {"pretrain": True, "model": {"encoder_layers": 4}},
            "teacher": {"pretrain": True},
            "plain": {"pretrain": None},
        },
    )
    keys = ["teacher", "back_translation", *(f"students.{name}" for name in config.students)]
    assert [pretraining_name(config, key) for key in keys] == [
        "default-teacher",
        "micro",
        "micro",
        "micro.36821809",
        "128-4-512-4-1-ssru-relu",
        "default",
        None,
    ]
    assert len(pretrainings(config)) == 5


def test_another_models_pretraining_never_renames_a_students():
    student = {"pretrain": {"updates": 9}}
    alone = config_with(students={"student": student})
    second = config_with(students={"first": {"pretrain": {"updates": 8}}, "student": student})
    resumed = config_with(students={"student": {"pretrain": {"updates": 9, "checkpoint_every": 2}}})
    assert len({pretraining_name(c, "students.student") for c in (alone, second, resumed)}) == 1
    assert len(pretrainings(second)) == 2


def test_a_teacher_that_must_write_the_validation_set_cannot_be_pretrained():
    teacher = {"kind": "huggingface", "name": "facebook/mbart-large-50", "pretrain": True}
    with pytest.raises(HalfpintError, match=r"teacher.pretrain: .*Add data.train or data.valid"):
        config_with(teacher=teacher, data={"mono": {"source": "news.en"}})


def test_r_drop_brings_its_dropout_and_goes_with_it():
    def recipe(**keys):
        settings = TrainSettings(languages={"source": "en", "target": "de"}, **keys)
        return recipe_for(settings, Model().architecture(4_000, "micro"), 10**9)

    assert (recipe().dropout, recipe(train={"r_drop": 5}).dropout) == (0, 0.1)
    assert recipe(train={"r_drop": 5}, finetune={"dropout": 0}).r_drop is None


def test_a_bidirectional_teacher_also_back_translates_unless_another_does():
    codes = {"source": "eng_Latn", "target": "deu_Latn"}
    teacher = {"kind": "huggingface", "name": "facebook/nllb", "languages": codes}
    config = config_with(BOTH_WAYS, teacher=teacher)
    assert config.teachers["back_translation"].languages.target == "eng_Latn"
    assert config.beam("back_translation") == 4
    config = config_with(BOTH_WAYS, teacher=teacher, back_translation={"kind": "train"})
    assert (config.teachers["back_translation"].kind, config.teacher_goes_both_ways) == (
        "train",
        False,
    )
    assert not config_with(BOTH_WAYS).teachers


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"pretrain": True}, r"It belongs to a student: students\.NAME\.pretrain"),
        ({"teacher": {"pretrain": True}}, "It needs kind: train or kind: huggingface"),
        ({"teacher": {"kind": "train", "ensemble": 0}}, "teacher.ensemble"),
        ({"students": {"a": {"pretrain": {"updates": 0}}}}, "would learn nothing"),
        ({"students": {"a": {"pretrain": {"mask_ratio": 35}}}}, "students.a.pretrain.mask_ratio"),
        ({"students": {"a": {"pretrain": True, "init_from": "a/b"}}}, "would undo what init_from"),
        ({"students": {"a": {"train": {"r_drop": 5, "dropout": 0}}}}, "train.r_drop: .* dropout"),
        ({"languages": BOTH_WAYS | {"target": "EN"}}, "Give the sides different codes"),
        ({"languages": BOTH_WAYS, "vocab": {"from": "m"}}, "vocab.from: both_directions needs"),
        ({"languages": BOTH_WAYS, "students": {"a": {"init_from": "a/b"}}}, "a.init_from: both_"),
        (
            {"languages": BOTH_WAYS, "teacher": {"kind": "command", "run": "cat"}},
            "teacher.run: it is for one direction.* Add a back_translation",
        ),
    ],
)
def test_a_config_that_cannot_work_names_its_key_and_the_remedy(keys, message):
    with pytest.raises(HalfpintError, match=message):
        config_with(**keys)


@pytest.mark.parametrize("role", ["student", "teacher", "back_translation"])
def test_a_pretrained_model_learns_a_small_corpus_at_half_the_usual_rate(role):
    def rate(tokens, **keys):
        settings = TrainSettings(role=role, languages={"source": "en", "target": "de"}, **keys)
        return recipe_for(settings, Model().architecture(4_000, "micro"), tokens).learning_rate

    assert rate(50_000, pretrained=True) == rate(50_000) / 2
    assert rate(5_000_000, pretrained=True) == rate(5_000_000)
    assert rate(50_000, pretrained=True, train={"learning_rate": 0.01}) == 0.01
