"""The examples in the manual and in docstrings run, and the manual is linked and complete."""

import doctest
import importlib
import pkgutil
import re
import shlex
from pathlib import Path

import pytest

import gemcore
from examples import EXAMPLE, run_examples
from gemcore.cli.arguments import build_parser, with_signs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(text_of(p))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    run_examples(page, tmp_path, monkeypatch)


def test_docstring_examples_give_what_they_show():
    names = (module.name for module in pkgutil.walk_packages(gemcore.__path__, "gemcore."))
    results = [doctest.testmod(importlib.import_module(name)) for name in names if "._" not in name]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", EXAMPLE.sub("", text_of(page))
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_command_lines_are_valid(page):
    text = text_of(page).replace("\\\n", " ")
    for line in re.findall(
        r"^ *gemcore ((?:optimize|classify|regress|predict) [^|\n]*)", text, re.M
    ):
        build_parser().parse_args(with_signs(shlex.split(line, comments=True)))


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]*)", text_of(PAGES[0])))
    assert {page.relative_to(ROOT).as_posix() for page in PAGES[1:]} <= linked


@pytest.mark.parametrize("command", ["optimize", "classify", "regress", "predict"])
def test_every_option_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args([command, "--help"])
    option, manual = re.compile(r"--[a-z-]+[a-z]"), " ".join(map(text_of, PAGES[2:]))
    assert set(option.findall(capsys.readouterr().out)) <= set(option.findall(manual))


def test_every_public_name_is_in_the_reference():
    assert set(gemcore.__all__) <= set(re.findall(r"\w+", text_of(ROOT / "docs/api.md")))
