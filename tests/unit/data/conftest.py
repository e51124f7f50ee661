import pytest


@pytest.fixture
def read(tmp_path):
    from samples import SampleReader  # It imports pyarrow and openpyxl, which few tests need.

    return SampleReader(tmp_path)
