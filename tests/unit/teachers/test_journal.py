"""Test a shard's checkpoint."""

from hypothesis import given
from hypothesis import strategies as st

from halfpint.teachers.journal import Journal


@given(
    chunks=st.lists(st.lists(st.text(), max_size=3), min_size=1, max_size=4), cut=st.floats(0, 1)
)
def test_a_journal_cut_anywhere_replays_its_complete_lines(tmp_path_factory, chunks, cut):
    path = tmp_path_factory.mktemp("journal") / "journal"

    def count_translated_chunks():
        translated = []
        with path.open("a+b") as file:
            journal = Journal(file)
            for key, chunk in enumerate(chunks):
                assert (
                    journal.translations(
                        str(key), lambda chunk=chunk: translated.append(1) or chunk
                    )
                    == chunk
                )
        return len(translated)

    assert count_translated_chunks() == len(chunks)
    whole = path.read_bytes()
    path.write_bytes(kept := whole[: int(cut * len(whole))])
    assert count_translated_chunks() == len(chunks) - kept.count(b"\n")
    assert path.read_bytes() == whole
