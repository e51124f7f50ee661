"""Define what the training loop needs of any model: its weights, as NumPy arrays by name."""

import torch
from torch import nn

from halfpint.formats.tensor_file import Tensors


class Network(nn.Module):
    """A `Network` is a module whose parameters can be copied to and from NumPy arrays."""

    def export_tensors(self) -> Tensors:
        """Return a copy of each parameter by name. A tied weight appears once."""
        return {name: p.detach().cpu().numpy().copy() for name, p in self.named_parameters()}

    @torch.no_grad()
    def import_tensors(self, tensors: Tensors) -> None:
        for name, parameter in self.named_parameters():
            parameter.copy_(torch.tensor(tensors[name]))
