"""Run Marian's command line, which pymarian bundles: train, decode, score or convert."""

import sys

import _pymarian

sys.exit(_pymarian.main(sys.argv[1:]))
