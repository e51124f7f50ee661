"""Read plain text line by line."""

from hypothesis import given
from hypothesis import strategies as st

from halfpint.data.input_file import InputFile
from halfpint.data.plain_text import read_normalized
from halfpint.text.lines import split_lines
from halfpint.text.normalize import normalize

LINE = st.text(st.characters(exclude_characters="\n", exclude_categories=["Cs"]))
LINES = st.lists(LINE.filter(lambda line: line.count("\r") <= 1))


@given(
    lines=LINES,
    ending=st.sampled_from(["\n", "\r\n", "\r\r\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_keeps_its_lines(tmp_path_factory, lines, ending, encoding):
    lines = ["first", *lines, "last"]
    path = tmp_path_factory.getbasetemp() / "any.txt"
    path.write_bytes(ending.join(lines).encode(encoding))
    assert list(read_normalized(InputFile(path))) == [normalize(line) for line in lines]


@given(chunks=st.lists(st.text("ab\n")))
def test_lines_do_not_depend_on_where_chunks_end(chunks):
    assert [line for lines in split_lines(chunks, "text") for line in lines] == "".join(
        chunks
    ).splitlines()
