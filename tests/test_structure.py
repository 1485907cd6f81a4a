import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyrfn
from pyrfn.corpora.registry import CORPORA

ROOT = Path(__file__).parents[1]


def test_no_two_classes_share_a_name():
    modules = (ast.parse(path.read_text()) for path in (ROOT / "pyrfn").rglob("*.py"))
    names = Counter(one.name for m in modules for one in m.body if isinstance(one, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_every_corpus_has_its_script_and_every_script_its_corpus():
    scripts = {path.stem for path in (ROOT / "local").glob("*.sh")}
    assert scripts - {"common"} == {corpus.script for corpus in CORPORA}


def test_every_public_name_can_be_imported():
    assert [getattr(pyrfn, name).__name__ for name in pyrfn.__all__] == pyrfn.__all__


def test_the_command_line_starts_without_the_slow_imports():
    code = "import sys, pyrfn.cli.main; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "pyrfn.cli.data" in imported
    assert not {"numpy", "pyarrow", "scipy", "torch"} & set(imported)
