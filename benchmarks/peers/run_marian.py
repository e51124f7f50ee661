"""Marian's own command line, which pymarian carries: train, decode, score or convert."""

import sys

import _pymarian

sys.exit(_pymarian.main(sys.argv[1:]))
