"""An axis is a function from a table's cells to cells. One that is not asked for changes none.

An axis may plan data directories with `command.data.derive`, but it writes nothing. The cells that
it places apart with `Cell.moved` become rows of their own in the report.
"""

from collections.abc import Callable

from pyrfn.experiment.axes import adaptation, domains, speakers, teachers, trials, validation
from pyrfn.experiment.cells import Cell
from pyrfn.experiment.command import Command

Axis = Callable[[list[Cell], Command], list[Cell]]

# In the order in which they apply. The seeds come last, in `Plan`, once the trials have chosen.
AXES: list[Axis] = [
    speakers.by_speakers,
    domains.each_left_out,
    teachers.with_teachers,
    validation.validated,
    adaptation.with_adapted,
    trials.with_trials,
]
