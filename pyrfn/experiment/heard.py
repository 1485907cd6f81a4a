"""Refusing, before any training, a plan whose models would hear their test audio."""

from collections.abc import Collection

from pyrfn.config import AUTO
from pyrfn.data.datadir import DataDir
from pyrfn.data.heard import find_leaks
from pyrfn.data.leaks import is_checked
from pyrfn.experiment.plan import Plan, PlannedRow
from pyrfn.files import digest


def check_unheard(plan: Plan, rows: Collection[int]) -> None:
    distinct = {_hearing(plan.rows[n]): plan.rows[n] for n in rows}
    for row in (row for row in distinct.values() if not _stage_1_vouches(plan, row)):
        from pyrfn.training.ledger import ledger_of_training  # imports torch

        config, name = row.network, row.network.data.validation
        validation = plan.corpus_dir / name if name and name != AUTO else None
        ledger, test = (
            ledger_of_training(config, plan.corpus_dir, validation),
            plan.corpus_dir / config.data.test,
        )
        leaks = find_leaks(ledger, DataDir(test), by_speaker=config.verifies)
        leaks.refuse(f"{test}, for {row.name}", "--allow-heard true")


def _hearing(row: PlannedRow) -> str:
    """Equal for rows that hear the same."""
    config = row.network
    return digest(
        [config.data.model_dump(), config.init_from, config.distillation.model_dump(), row.sounds]
    )


def _stage_1_vouches(plan: Plan, row: PlannedRow) -> bool:
    """The test will check it all the same. This only spares importing torch for the usual run."""
    config = row.network
    is_plain = not (config.init_from or config.distillation.teachers or row.sounds)
    return is_plain and config.data.test == "test" and is_checked(plan.corpus_dir, dict(row.sets))
