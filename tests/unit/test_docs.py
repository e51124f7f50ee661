import re
import subprocess
import sys

import pytest

from helpers import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def links_in(page):
    """Yield the file and the anchor of each relative link. The anchor may be empty."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / (path or page.name)).resolve(), anchor


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_configuration_page_is_generated_from_the_schema():
    page = ROOT / "docs/reference/configuration.md"
    generated = subprocess.check_output([sys.executable, page.with_suffix(".py")])
    assert generated == page.read_bytes(), "run `make schema`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_existing_files_and_headings(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links_in(page)
        if not target.exists() or (anchor and anchor not in anchors_in(target))
    ]
    assert not broken


def test_the_index_links_to_every_page():
    index = (ROOT / "docs/README.md").resolve()
    linked = {target for target, _ in links_in(index)}
    assert set(index.parent.rglob("*.md")) - linked == {index}
