"""The manual's examples run, and its references are complete."""

import re

import pytest
from pydantic import BaseModel

from pyrfn.config import RunConfig
from pyrfn.model.methods.registry import METHODS
from pyrfn.tasks.rnorm.config import RowConfig
from tests.helpers import ROOT, plan_for, shell

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("egs/*/RESULTS.md")]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.mark.slow
def test_a_users_own_backbone_and_method(egs):
    (egs / "asc/mine.py").write_text("\n".join(blocks("extending.md", "python")))
    [commands] = blocks("extending.md", "sh")
    done = shell("bash", "-ec", commands, cwd=egs / "asc")
    assert re.search(r"Centre +mine:SmallCnn", done.stdout)
    assert "270 utterances" in done.stdout
    run = "exp/demo/SmallCnn_Centre/seed0"
    assert "share: 0.8" in (egs / "asc" / run / "config.yaml").read_text()
    refused = shell("pyrfn", "evaluate", run, "data/demo/test", cwd=egs / "asc", status=1)
    assert "--trust-code" in refused.stderr


def test_the_library_example():
    names = {}
    exec("\n".join(blocks("methods.md", "python")), names)
    assert not names["y"][1, ..., 60:].any()


def test_the_table_example(work):
    (work / "relaxation.yaml").write_text(blocks("tables.md", "yaml")[0])
    rows = plan_for(work, table=str(work / "relaxation.yaml")).cells
    assert [row.name for row in rows[1:]] == ["bcresnet1_rfn_0.2", "bcresnet1_rfn_0.8"]
    assert rows[2].config.methods["rfn"]["relaxation"] == 0.8


def keys_of(model):
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            yield from (f"{name}.{key}" for key in keys_of(type(field.default)))
        elif name != "format_version":
            yield name


def rows_of(text):
    """For each row of a table, the names in its first cell and those in its other cells."""
    for cells in re.findall(r"^\|(.*?)\|(.*)", text, re.MULTILINE):
        yield [re.findall(r"`([\w.]+)`", cell) for cell in cells]


def settings_in(name):
    """Their whole dotted names. A heading in lower case, such as `train`, is their first part."""
    for section in page(name).split("\n## "):
        heading = section.partition("\n")[0]
        prefix = f"{heading}." if heading.islower() else ""
        yield from (prefix + key for keys, _ in rows_of(section) for key in keys)


def test_every_setting_and_method_is_described():
    assert set(keys_of(RunConfig)) == set(settings_in("configuration.md"))
    assert set(keys_of(RowConfig)) == set(settings_in("rnorm.md"))
    rows = {name: keys for names, keys in rows_of(page("methods.md")) for name in names}
    assert set(rows) == set(METHODS) - {"vanilla"}
    for name, keys in rows.items():
        assert set(keys_of(METHODS[name])) <= set(keys), name


@pytest.mark.parametrize("path", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_links_lead_somewhere(path):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]
