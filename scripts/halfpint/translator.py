"""Export `Translator` under its public name, `halfpint.translator.Translator`."""

from halfpint.inference.translator import Translator

__all__ = ["Translator"]
