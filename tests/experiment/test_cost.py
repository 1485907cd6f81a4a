import re

import pytest

from pyrfn.errors import UserError
from pyrfn.experiment import cost
from pyrfn.training import timing
from tests.helpers import ROOT, extract_features, plan_of


def cost_of(conf, work, corpus, **options):
    return cost.Cost(plan_of(conf, work, corpus, **options))


def with_free(monkeypatch, disk=1e15, shared=1e15):
    monkeypatch.setattr(cost, "_free", lambda path: shared if path == cost.SHARED_MEMORY else disk)


def test_table_4_is_refused_before_its_download_on_a_small_disk(tmp_path, monkeypatch):
    table = cost_of(
        ROOT / "egs/sv/conf", tmp_path, "cnceleb", table="4", recipe="sv", download=True
    )
    with_free(monkeypatch, disk=60e9)
    with pytest.raises(UserError, match=r"about 7\d\.\d GB of disk, and 60\.0 GB are free"):
        table.require_room()
    monkeypatch.setenv("PYRFN_CHECK_ROOM", "false")
    table.require_room()
    assert not list(tmp_path.iterdir())


def test_loader_workers_are_refused_in_dockers_shared_memory(tmp_path, monkeypatch):
    own = {"recipe": "asc", "method": "rfn", "set": "runtime.loader_workers=2"}
    with_free(monkeypatch, shared=64e6)
    with pytest.raises(UserError, match="shared memory"):
        cost_of(ROOT / "egs/asc/conf", tmp_path, "tau2020", **own).require_room()
    cost_of(ROOT / "egs/asc/conf", tmp_path, "tau2020", local=False, **own).require_room()


def test_the_disk_of_archives_is_what_stage_2_then_writes(work):
    own = cost_of(work / "conf", work, "tiny", method="dir")
    before = own._disk()
    extract_features(own.plan)
    written = sum(path.stat().st_size for path in work.glob("data/tiny/*/archives/*/*.ark"))
    assert before - own._disk() == pytest.approx(written, rel=0.05)


def test_hours_follow_the_papers_steps_without_the_corpus(tmp_path, monkeypatch):
    monkeypatch.setattr(timing, "time_training", lambda *_: timing.Timing(0, 2.0, 0, 0, 3e9, 0))
    monkeypatch.setattr(cost.time, "process_time", lambda: 0)
    own = {"recipe": "kws", "method": "rfn", "seeds": "0 1", "download": True}
    text = "\n".join(cost_of(ROOT / "egs/kws/conf", tmp_path, "speech_commands", **own).account())
    hours = 2 * (500 * 223 + 1200) * 2.0 / 3600  # 22,246 clips in batches of 100
    assert f"{hours:.0f} hours" in text and "3.0 GB for a run" in text and "1.5 GB" in text


def test_a_dry_run_times_real_steps(work):
    text = "\n".join(cost_of(work / "conf", work, "tiny", method="dir rfn").account())
    assert float(re.search(r"([\d.]+) GB for a run", text)[1]) > 0.1 and "hours" in text
