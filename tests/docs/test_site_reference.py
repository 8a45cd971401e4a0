"""The generated pages of the reference, and the automatic links to them."""

import re
import subprocess
from urllib.parse import urldefrag, urljoin

import pytest

from docs.extension.links import entry_for
from docs.extension.names import entries
from docs.pages import ROOT
from tests.docs.built import (
    COMMAND_PAGES,
    GENERATED_PAGES,
    PAGES,
    file_of,
    needs_site,
    parsed,
    text_of,
)


def address(page, link):
    return urljoin(file_of(page).as_uri(), link["href"])


def linked_files(page, selector):
    return {urldefrag(address(page, link)).url for link in parsed(page).select(selector)}


@needs_site
@pytest.mark.parametrize("page", GENERATED_PAGES)
def test_a_generated_page_opens_with_a_sentence_and_can_be_reached(page):
    opening = parsed(page).select_one("article h1").find_next_sibling()
    assert opening.name == "p" and re.fullmatch(r"\S+( \S+){2,}\.", text_of(opening))
    assert file_of(page).as_uri() in linked_files("reference/api", "article a")
    assert file_of(page).as_uri() in linked_files("index", ".sidebar-tree a")


@needs_site
@pytest.mark.parametrize("page", GENERATED_PAGES)
def test_a_docstrings_formula_keeps_its_lines(page):
    """Without "::" before it, an indented formula becomes a quotation, with its lines joined."""
    assert [text_of(quote) for quote in parsed(page).select("article blockquote")] == []


@needs_site
def test_git_ignores_the_generated_pages():
    sources = [f"docs/{page}.rst" for page in GENERATED_PAGES]
    ignored = subprocess.check_output(["git", "check-ignore", *sources], cwd=ROOT, text=True)
    assert ignored.split() == sources


@needs_site
def test_each_public_name_has_an_entry_in_the_index():
    links = parsed("genindex").select("a[href*='#']")
    anchors = {urldefrag(link["href"]).fragment.removeprefix("module-") for link in links}
    assert {*entries().values(), "cvx2.CVX2Regressor.predict"} <= anchors


@needs_site
def test_each_name_in_the_table_is_a_link():
    table = parsed("reference/api").select_one("#python table")
    assert [text_of(code) for code in table.select("code") if not code.find_parent("a")] == []


@needs_site
def test_a_command_in_the_text_links_to_its_page():
    linked = set()
    for page in PAGES:
        for code in parsed(page).select("article p code"):
            words = text_of(code).split()
            target = COMMAND_PAGES.get(words[1]) if words[:1] == ["cvx2"] and words[1:] else None
            if target and target != page:
                assert code.find_parent("a"), (page, words)
                linked.add((page, address(page, code.find_parent("a"))))
    assert ("data/csv", file_of(COMMAND_PAGES["fit"]).as_uri()) in linked


@pytest.mark.parametrize(
    ("code", "entry"),
    [
        ("codes(X)", None),
        ("lower_bound", None),
        ("upper_bound(primal)", None),
        ("objective(N)", None),
        ("latent_kernel", None),
        ("solution.lower_bound", None),
        ("load(path)", None),
        ("gap", None),
        ("cvx2.testing.codes(t)", "cvx2.testing.codes"),
        ("certificate.lower_bound", "cvx2.certificate.lower_bound"),
        ("best_network", "cvx2.rounding.best_network"),
        ("lmi_form(problem)", "cvx2.exchange.lmi_form"),
        ("CVX2Classifier", "cvx2.CVX2Classifier"),
        ("LOC2Classifier.codes(X)", "cvx2.LOC2Classifier.codes"),
        ("cvx2.checking.check", "cvx2.check"),
        ("cvx2.fast", "cvx2.fast"),
    ],
)
def test_code_links_only_to_what_it_must_mean(code, entry):
    assert entry_for(code) == entry


@needs_site
def test_no_page_links_the_name_of_a_member_to_a_function():
    def anchors(selector):
        return {dt["id"] for page in GENERATED_PAGES for dt in parsed(page).select(selector)}

    functions = anchors("dl.function > dt[id]")
    members = {anchor.rpartition(".")[2] for anchor in anchors("dl.class dl.py > dt[id]")}
    assert {"codes", "lower_bound"} <= members
    for page in set(PAGES) - {"reference/api", "genindex"}:  # these list the functions themselves
        for link in parsed(page).select("article p a[href]"):
            if urldefrag(link["href"]).fragment in functions:
                assert text_of(link).partition("(")[0] not in members, page
