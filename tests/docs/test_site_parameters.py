"""The site gives every parameter and every flag a description of its own."""

import inspect
import re
from collections import Counter
from pkgutil import resolve_name

import pytest
from sklearn.base import BaseEstimator

from cvx2 import CVX2Classifier, CVX2Regressor
from cvx2.cli import COMMANDS, main
from docs.extension.command_page import parser_of
from docs.extension.docstrings import with_plain_bars, with_shared_parameters
from docs.extension.names import entries, names_by_module
from tests.docs.built import COMMAND_PAGES, MODULE_PAGES, needs_site, parsed, text_of

PAGE_OF = {
    name: MODULE_PAGES[module]
    for module, names in names_by_module().items()
    for name in names
    if entries()[name] == name
}
DESCRIBED = [
    name for name in PAGE_OF if callable(value := resolve_name(name)) or inspect.ismodule(value)
]


def signatures(name):
    """The heading of a public name's entry, and those of its members."""
    page = parsed(PAGE_OF[name])
    found = page.find_all("dt", id=re.compile(rf"^{re.escape(name)}($|\.)"))
    assert found
    return found


def taken(signature):
    """The public parameters in a heading."""
    names = [re.match(r"\**(\w*)", each.text)[1] for each in signature.select(".sig-param")]
    return [name for name in names if name and not name.startswith("_")]


def listed(signature, title):
    """The name and the description of each item that an entry lists under this title."""
    items = []
    for heading in signature.find_next_sibling("dd").select(":scope > dl.field-list > dt"):
        if heading.text.startswith(title):
            body = heading.find_next_sibling("dd")
            for item in body.select(":scope > ul > li") or [body]:
                description = text_of(item).partition("\N{EN DASH}")[2].strip()
                items.append((item.strong.text.lstrip("*"), description))
    return items


def descriptions(signature):
    """By parameter. A record's constructor takes its fields, which may be listed as attributes."""
    found = {}
    for member in signature.find_next_sibling("dd").select(":scope > dl.attribute"):
        found[member.select_one(".sig-name").text] = text_of(member.dd)
    found |= listed(signature, "Variables") + listed(signature, "Parameters")
    return {name: found.get(name, "") for name in taken(signature)}


def without_their_own(described):
    uses = Counter(described.values())
    return [name for name, text in described.items() if not text or uses[text] > 1]


@needs_site
@pytest.mark.parametrize("name", DESCRIBED)
def test_every_parameter_has_its_own_description(name):
    lacking = {each["id"]: without_their_own(descriptions(each)) for each in signatures(name)}
    faults = [f"{entry}: {', '.join(names)}" for entry, names in lacking.items() if names]
    assert not faults, "\n".join(faults)


@needs_site
@pytest.mark.parametrize("name", DESCRIBED)
def test_no_sentence_is_parsed_as_a_parameter(name):
    strays = []
    for signature in signatures(name):
        allowed = taken(signature)
        passes_on = "**" in signature.text  # it may list the keywords that it passes on
        for word, _ in listed(signature, "Parameters"):
            if word not in allowed and not (passes_on and word.isidentifier()):
                strays.append((signature["id"], word))
        for word, _ in listed(signature, "Variables"):
            if not word.isidentifier():
                strays.append((signature["id"], word))
    assert strays == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_has_its_own_description(command):
    arguments = parser_of(command)._actions
    assert without_their_own({(*a.option_strings, a.dest): a.help for a in arguments}) == []


@needs_site
@pytest.mark.parametrize("command", COMMANDS)
def test_every_flag_that_the_command_takes_has_an_entry(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = re.findall(r"^  (?!-h,)(-[\w-]+)", capsys.readouterr().out, re.MULTILINE)
    shown = parsed(COMMAND_PAGES[command]).select("dl.option > dt")
    assert [entry.select_one(".sig-name").text for entry in shown] == flags


@needs_site
def test_an_estimator_shows_the_classifiers_description_of_a_shared_parameter():
    classifier = descriptions(signatures("cvx2.CVX2Classifier")[0])
    encoder = descriptions(signatures("cvx2.CVX2AutoEncoder")[0])
    assert encoder["time_limit"] == classifier["time_limit"] != ""
    assert encoder["beta"] != classifier["beta"]


class Small(BaseEstimator):
    def __init__(self, tol=0.1, beta=1.0, depth=2):
        pass


@pytest.mark.parametrize("ending", ["", "\n\nAttributes\n----------\nn_ : int\n    A count."])
@pytest.mark.parametrize("own", ["", "\n\nParameters\n----------\nbeta : float\n    Its own."])
def test_only_omitted_parameters_are_filled_in(own, ending):
    filled = with_shared_parameters(f"An estimator.{own}{ending}", Small)
    assert filled.startswith(f"An estimator.{own}") and filled.endswith(ending)
    section = filled.removesuffix(ending).split("Parameters\n----------\n")[1]
    assert re.findall(r"^\w+", section, re.MULTILINE) == ["beta", "tol"]
    assert section.partition("\ntol")[2] in inspect.getdoc(CVX2Classifier)


def test_filling_in_twice_adds_nothing():
    once = with_shared_parameters("A regressor.", CVX2Regressor)
    assert with_shared_parameters(once, CVX2Regressor) == once != "A regressor."


def test_bars_and_stars_are_escaped_only_outside_code():
    assert with_plain_bars("|W| of *.csv") == r"\|W\| of \*.csv"
    code = "`a|b` and\n\n>>> 2**3 | 1\n9\n\nSo::\n\n    f(*x)\n\n* an item"
    assert with_plain_bars(code) == code
