import pytest
import torch

from halfpint.training.optimizers import Muon
from halfpint.training.schedule import scheduled_learning_rate
from trainings import make_recipe


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("shape", [(16, 48), (48, 16)])
def test_muon_matches_pytorchs_up_to_precision(shape, dtype):
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(shape)) for _ in range(2))
    muon = Muon([ours], 0.1)
    reference = torch.optim.Muon([theirs], 0.1, 0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.clone()
        muon.apply(0.1, dtype)
        reference.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - 1).norm()


def test_the_learning_rate_warms_up_holds_and_decays():
    schedule = make_recipe(updates=100, warmup_updates=10, learning_rate=1)
    learning_rates = [scheduled_learning_rate(schedule, update) for update in (1, 10, 41, 71, 100)]
    assert learning_rates == pytest.approx([0.1, 1, 1, 0.5, 1 / 60])
