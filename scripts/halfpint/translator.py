"""The public home of `Translator`."""

from halfpint.inference.translator import Translator

__all__ = ["Translator"]
