"""Test a shard's checkpoint."""

from unittest.mock import Mock, patch

from hypothesis import given
from hypothesis import strategies as st

from halfpint.teachers.journal import Journal


@given(
    chunks=st.lists(st.lists(st.text(), max_size=3), min_size=1, max_size=4), cut=st.floats(0, 1)
)
def test_a_journal_cut_anywhere_replays_its_complete_lines(tmp_path_factory, chunks, cut):
    path = tmp_path_factory.mktemp("journal") / "journal"

    def count_translated_chunks():
        translate = Mock()
        # A real fsync is slow, and changes nothing that a reader sees.
        with patch("os.fsync"):
            journal = Journal(path)
            for key, chunk in enumerate(chunks):
                translate.return_value = list(chunk)
                assert journal.translations(str(key), translate) == chunk
        return translate.call_count

    assert count_translated_chunks() == len(chunks)
    whole = path.read_bytes()
    path.write_bytes(kept := whole[: int(cut * len(whole))])
    assert count_translated_chunks() == len(chunks) - kept.count(b"\n")
    assert path.read_bytes() == whole


def test_a_changed_translation_is_not_replayed_and_a_link_keeps_the_old_journal(tmp_path):
    path, link = tmp_path / "journal", tmp_path / "link"
    Journal(path).translations("key", lambda: ["Hund"])
    path.write_bytes(damaged := path.read_bytes().replace(b"Hund", b"Hand"))
    link.hardlink_to(path)
    assert Journal(path).translations("key", lambda: ["Hund"]) == ["Hund"]
    assert link.read_bytes() == damaged
