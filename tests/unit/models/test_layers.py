import pytest
import torch

from halfpint.models.layers import linear_recurrence


@pytest.mark.parametrize("length", [1, 2, 3, 8, 13])
def test_the_parallel_scan_and_its_gradient_are_the_recurrences(length):
    torch.manual_seed(length)
    decays, inputs = torch.rand(2, 2, length, 3, dtype=torch.float64, requires_grad=True)
    states = [inputs[:, 0]]
    for step in range(1, length):
        states.append(decays[:, step] * states[-1] + inputs[:, step])
    torch.testing.assert_close(linear_recurrence(decays, inputs), torch.stack(states, dim=1))
    assert torch.autograd.gradcheck(linear_recurrence, (decays, inputs))
