import re

import pytest
from helpers import NBSPAM, ROOT, SPAM_MESSAGE, delivered, procmail, run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("[cdm]*/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


@pytest.mark.parametrize("code", blocks("docs/python.md", "python"), ids=lambda code: code.split()[1])
def test_the_python_examples_run(code, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "assert " in code
    exec(code, {})


def test_the_readmes_recipe_files_spam(mailbox, tmp_path):
    run("train", mailbox)
    procmail(blocks("README.md", "procmail")[0].replace("/absolute/path/nbspam", NBSPAM), tmp_path, SPAM_MESSAGE)
    assert len(delivered(mailbox / ".Junk")) == 1


@pytest.mark.parametrize("excerpt", blocks("README.md", "console")[0].split("$ nbspam ")[1:], ids=lambda text: text[:7])
def test_the_readmes_excerpts_are_real_output(excerpt, model):
    command, *shown = excerpt.strip().splitlines()
    printed = run(*command.split(), "--model", model, cwd=ROOT).stdout.decode().splitlines()
    assert [line for line in shown if line not in printed] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / file if file else page).read_text()
        assert not heading or f"# {heading.replace('-', ' ')}\n" in target.lower().replace("?", "")
