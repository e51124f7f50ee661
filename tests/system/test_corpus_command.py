"""Run `halfpint corpus` as a process."""

import json
from pathlib import Path

from helpers import assert_one_clear_line, halfpint, pairs, write_corpus


def test_the_command_reports_bad_data_in_one_line(tmp_path):
    train = write_corpus(tmp_path, "train", pairs(200))
    valid = write_corpus(tmp_path, "valid", [("A quiet evening.", "Ein ruhiger Abend.")])
    test = write_corpus(tmp_path, "test", [("The last train.", "Der letzte Zug.")])
    Path(train["source"]).write_text("Too short.\n")
    settings = {"train": [train], "valid": valid, "test": {"news": test}}
    result = halfpint("corpus", "--settings", json.dumps(settings), cwd=tmp_path)
    assert_one_clear_line(result, "train.en has 1 lines")
