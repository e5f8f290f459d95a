"""Each link within the manual leads somewhere."""

import re

import pytest

from tests.docs.pages import PAGES, ROOT

OTHERS = [ROOT / name for name in ("CHANGELOG.md", "CONTRIBUTING.md", "fuzz/README.md")]


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, *OTHERS], ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    prose = re.sub(r"(?s)```.*?```|<!--.*?-->", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
