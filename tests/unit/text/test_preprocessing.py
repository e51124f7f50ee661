from hypothesis import given, settings
from hypothesis import strategies as st

from halfpint.text.preprocessing import is_ready, preprocess_line
from halfpint.text.sentences import Sentence
from scripted_engine import ascii_vocabulary


def test_an_ordinary_sentence_is_ready():
    assert is_ready("A big dog runs, doesn't it?", ascii_vocabulary())


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from([*"aZ  ,'-(.?:1é", "dog ", "BIG ", "The "]), max_size=8).map("".join)
)
def test_preprocessing_leaves_a_ready_line_as_it_is(line):
    if is_ready(line, ascii_vocabulary()):
        assert preprocess_line(line, "en", ascii_vocabulary()) == [Sentence(line, [])]
