"""The runs that each of the paper's figures needs, as a table."""

from pyrfn.config import RunConfig
from pyrfn.errors import UserError
from pyrfn.experiment.options import Options, words
from pyrfn.experiment.table import TableFile, TableRow
from pyrfn.settings import Layer

FEATURE_KINDS = {"logmel": "log-Mel", "mfcc": "MFCC"}
RELAXATIONS = "0 0.25 0.5 0.75 1"
SEEDS = [0, 1, 2]


def figure_table(options: Options, base: RunConfig) -> TableFile:
    """`base` is RFN's configuration. A row that equals a plain run gets no tag, and is that run."""
    from pyrfn.model.methods.registry import METHODS  # imports torch

    title, methods = f"The runs of Figure {options.figure}", words(options.method)
    if options.figure == "1":
        rows = [
            TableRow(
                method=method,
                label=f"{method}, {label}",
                tag=None if kind == base.features.kind else kind,
                set=f"features.kind={kind}",
            )
            for method in methods or ["vanilla"]
            for kind, label in FEATURE_KINDS.items()
        ]
        return TableFile(title=title, seeds=SEEDS, rows=rows)
    if options.figure == "2":
        return TableFile(
            title=title, rows=[TableRow(method=m) for m in methods or ["vanilla", "rfn"]]
        )
    if options.figure != "3":
        raise UserError(f"there is no figure '{options.figure}'; the choices are: 1, 2, 3")
    if methods:
        raise UserError("--figure 3 varies RFN's λ; drop --method")
    own, rows = base.methods["rfn"], []
    plain = METHODS["rfn"]().model_dump(mode="json") | {"relaxation": own["relaxation"]} == own
    for value in sorted({*_relaxations(options), 1.0}, reverse=True):
        if plain and value in (0, 1):
            rows.append(TableRow(method="ln" if value else "ifn", label=f"λ = {value:g}"))
        else:
            tag = None if value == own["relaxation"] else f"{value:g}"
            setting = f"methods.rfn.relaxation={value}"
            rows.append(TableRow(method="rfn", label=f"λ = {value:g}", tag=tag, set=setting))
    return TableFile(title=title, seeds=SEEDS, rows=rows)


def _relaxations(options: Options) -> list[float]:
    from pyrfn.model.methods.registry import METHODS  # imports torch

    layers = [
        Layer({"relaxation": word}, {(): "--lambdas"})
        for word in words(options.lambdas or RELAXATIONS)
    ]
    return sorted({layer.validate(METHODS["rfn"]).model_dump()["relaxation"] for layer in layers})


def relaxation_of(config: RunConfig) -> float:
    fixed = {"ifn": 0.0, "ln": 1.0}
    return fixed[config.method] if config.method in fixed else config.methods["rfn"]["relaxation"]
