import pytest

from halfpint.config import defaults
from halfpint.config.training import Model, Training, TrainSettings


def test_defaults_grow_with_the_corpus_and_the_config_overrides_them():
    small, large = (defaults.training_recipe(Training(), 128, tokens) for tokens in (5e5, 5e8))
    assert small.batch_tokens < large.batch_tokens
    assert small.updates < large.updates
    assert (defaults.preset(29_000), defaults.preset(5_000_000)) == ("micro", "tiny")

    chosen = defaults.training_recipe(Training(updates=50, dropout=0), 128, 5e5)
    assert (chosen.updates, chosen.warmup_updates, chosen.dropout) == (50, 5, 0)
    assert defaults.finetuning_recipe(Training(updates=0), chosen, 5e5).updates == 0


def test_the_fine_tune_of_an_adapted_model_has_the_rate_that_the_manual_says():
    def rate(**keys):
        settings = TrainSettings(languages={"source": "en", "target": "de"}, **keys)
        return defaults.recipe_for(
            settings, Model().architecture(4_000, "micro"), 10**6
        ).learning_rate

    assert rate(finetune={}) == pytest.approx(rate() / 40) == rate(adapting=True) / 10
