"""A prediction for every input row. One that cannot be made is null, with its reason."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ogive.arguments import column_names
from ogive.columns import Array, Frame
from ogive.data import Source
from ogive.design.indexes import Variances
from ogive.design.layout import Layout, Reading
from ogive.fitting.cases import Cases
from ogive.fitting.fit import Fit
from ogive.fitting.problem import working_numbers
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block, Selection, stored_values
from ogive.numerics.tails import critical_value
from ogive.postfit.estimates import FIXED_EFFECTS_NOTE, beside, estimate_columns
from ogive.postfit.rows import roles_of, source_of
from ogive.postfit.target import Target, describe
from ogive.tables import Table, write_frames

if TYPE_CHECKING:
    import polars as pl

STREAMED_ROWS = 250_000
NO_CASE = "its case has a row whose case or alternative is missing, or unknown to the model"


@dataclass(frozen=True)
class Predicted:
    """`numbers` have a row for each outcome. `best` is the likeliest outcome, or −1."""

    rows: Array
    numbers: dict[str, Array]
    best: Array | None
    problems: Array | None


@dataclass(frozen=True)
class Predictor:
    """Without a covariance it gives no intervals."""

    target: Target
    covariance: Array | None
    level: float
    df: float | None
    cutoff: float

    def __call__(self, block: Block) -> Predicted:
        target, reading = self.target, Reading(self.target.layout, block.frame)
        indexes = reading.indexes()
        index = indexes.values(target.theta)
        jets = list(target.jets(index, int(self.covariance is not None)))
        value = jets[0].value[None] if len(jets) == 1 else np.array([jet.value for jet in jets])
        numbers = {"estimate": value}
        if self.covariance is not None:
            variances = Variances(self.covariance)
            error = np.sqrt([variances.of(indexes.pulls(jet.first)) + 0 * jet.value for jet in jets])
            found = estimate_columns(value.ravel(), error.ravel(), self.level, self.df, target.quantity.range)
            numbers = {name: column.reshape(value.shape) for name, column in found.items()}
            if target.family.kind == "binary":
                margin = critical_value(self.level, self.df) * np.sqrt(variances.of(indexes.pulls({0: 1.0})))
                for name, end in (("conf_low", index - margin), ("conf_high", index + margin)):
                    numbers[name] = next(target.jets(end, 0)).value[None]
        unknown = ~np.isfinite(value).all(axis=0)
        problems = None
        if unknown.any():
            numbers = {name: np.where(unknown, np.nan, column) for name, column in numbers.items()}
            problems = np.full(len(block), None, object)
            problems[unknown] = Reading(target.layout, block.keep(unknown).frame).problems()
            problems[unknown & ~problems.astype(bool)] = "the prediction is infinite or undefined"
        best = None
        if _has_classes(target):
            best = value.argmax(axis=0) if len(jets) > 1 else (value[0] > self.cutoff).view(np.int8)
            best[unknown] = -1
        return Predicted(block.frame.positions(), numbers, best, problems)


def predict(
    fit: Fit,
    data: Any,
    on: str | None,
    interval: bool,
    keep: Any,
    cutoff: float,
    wide: bool,
    level: float,
    output: Any,
    reading: Mapping[str, Any],
) -> Table:
    import polars as pl

    target, source = Target.of(fit, on), source_of(fit, data, reading)
    kept = column_names(keep, "keep")
    source.require(kept)
    critical_value(level)
    covariance = fit.errors.covariance + (np.nan if fit.layout.absorbed else 0.0) if interval else None
    sample = every_row(fit, target.layout, source)
    blocks = sample.map(Predictor(target, covariance, level, fit.errors.df, cutoff))
    if fit.layout.long:
        frames: Iterable[pl.DataFrame] = [_long_frame(fit, sample, blocks, covariance is not None)]
    else:
        batches = _batches(blocks, STREAMED_ROWS if output is not None else None)
        frames = (_frame(fit, target, batch, wide, covariance is not None) for batch in batches)
    if kept:
        frames = _with_kept(frames, source.originals(kept))
    notes = [*sample.pieces.notes] if data is not None else []
    if output is not None:
        return _written(frames, output, notes)
    if fit.family.kind == "binary" and target.on == "probability":
        notes.append(f"{fit.family.outcomes[1]} is predicted where the probability is above {cutoff:g}.")
    notes += [FIXED_EFFECTS_NOTE] if interval and fit.layout.absorbed else []
    title = f"Predicted {describe(fit, on)}".replace("Predicted expected", "Expected")
    return Table(pl.concat(frames, rechunk=False), title, notes, level=level)


def _written(frames: Iterable["pl.DataFrame"], output: Any, notes: list[str]) -> Table:
    rows = problems = 0

    def counted() -> Iterator["pl.DataFrame"]:
        nonlocal rows, problems
        for frame in frames:
            rows, problems = rows + len(frame), problems + frame["problem"].count()
            yield frame.drop("statistic", "p_value", strict=False)  # a file of scores has no use for a test against 0

    write_frames(counted(), output)
    if problems:
        notes = [*notes, f"{problems:,} of {rows:,} rows could not be scored: see the column 'problem'."]
    return Table({"rows": [rows], "problems": [problems]}, "Predictions written", notes)


def every_row(fit: Fit, layout: Layout, source: Source) -> Sample[Block]:
    """All the rows, but in long data only the cases that can be arranged."""
    cases = fit.outcome.cases
    roles = roles_of(fit, source, [*layout.columns, *fit.request.named_by("case", "alternative")])
    selection = Selection(())
    if cases:
        selection = Selection(
            (cases.case, cases.alternative), case=cases.case, arrange=partial(_known_cases, cases), stride=layout.stride
        )
    return Sample.of(source.select(roles, selection.case), roles, selection).sized(working_numbers(fit.family, layout))


def outcome_series(fit: Fit, name: str, codes: Array) -> "pl.Series":
    """Outcomes by their positions, null for −1: numbers if the data had numbers, else labels."""
    import polars as pl

    labels, complete = pl.Series(name, fit.family.outcomes), codes.min(initial=0) >= 0
    if fit.request.options.get("alternative", fit.outcome.expr.column) not in fit.text:
        numbers = np.array(fit.family.outcomes, float)
        numbers = numbers.astype(np.int64) if (numbers % 1 == 0).all() else numbers
        if complete:
            return pl.Series(name, numbers.take(codes))
        labels = pl.Series(name, numbers)
    return labels.extend_constant(None, 1).gather(codes if complete else np.where(codes < 0, len(labels), codes))


def _has_classes(target: Target) -> bool:
    return bool(target.family.outcomes) and target.on == "probability"


def _known_cases(cases: Cases, frame: Frame) -> Frame:
    codes = stored_values(frame[cases.case])
    unknown = cases.alternatives.encode(frame[cases.alternative]) < 0
    return cases(frame.take(np.flatnonzero(~np.isin(codes, codes[unknown]))) if unknown.any() else frame)


def _batches(blocks: Iterator[Predicted], rows: int | None) -> Iterator[list[Predicted]]:
    """At least one, so that data without rows still has its columns."""
    batch: list[Predicted] = []
    for block in blocks:
        if rows and sum(len(each.rows) for each in batch) >= rows:
            yield batch
            batch = []
        batch.append(block)
    yield batch


def _empty(target: Target, interval: bool) -> Predicted:
    none, best = np.zeros(0), np.zeros(0, np.intp) if _has_classes(target) else None
    names = estimate_columns(none, none, 0.5, None) if interval else ["estimate"]
    return Predicted(none.astype(int), {name: np.zeros((len(target.outcomes), 0)) for name in names}, best, None)


def _problems(blocks: list[Predicted], repeats: int = 1) -> "pl.Series":
    import polars as pl

    sizes = [len(block.rows) if block.best is None else len(block.best) for block in blocks]
    if all(block.problems is None for block in blocks):
        return pl.Series("problem", [], pl.String).extend_constant(None, sum(sizes) * repeats)
    parts = [
        np.full(size, None) if block.problems is None else block.problems
        for block, size in zip(blocks, sizes, strict=True)
    ]
    return pl.Series("problem", np.repeat(np.concatenate(parts), repeats).tolist(), pl.String)


def _frame(fit: Fit, target: Target, blocks: list[Predicted], wide: bool, interval: bool) -> "pl.DataFrame":
    import polars as pl

    outcomes, blocks = target.outcomes, blocks or [_empty(target, interval)]
    repeats = 1 if wide else len(outcomes)
    rows = np.concatenate([block.rows for block in blocks])
    numbers = {name: np.concatenate([block.numbers[name] for block in blocks], axis=1) for name in blocks[0].numbers}
    columns: dict[str, Any] = {"row": np.repeat(rows, repeats) if repeats > 1 else rows}
    if repeats > 1:
        columns["outcome"] = pl.Series(outcomes).gather(np.tile(np.arange(repeats), len(rows)))
    if repeats == len(outcomes):
        columns |= {name: values.T.ravel() for name, values in numbers.items()}
    else:
        ends = {"estimate": "", "conf_low": "_conf_low", "conf_high": "_conf_high"}
        spread = {
            f"{label}{end}": numbers[name][q]
            for name, end in ends.items()
            if name in numbers
            for q, label in enumerate(outcomes)
        }
        columns |= beside(spread, ["row", "predicted", "problem"])
    if blocks[0].best is not None:
        best = np.concatenate([block.best for block in blocks])
        columns["predicted"] = outcome_series(fit, "predicted", np.repeat(best, repeats) if repeats > 1 else best)
    return pl.DataFrame(columns | {"problem": _problems(blocks, repeats)}, nan_to_null=True)


def _long_frame(fit: Fit, sample: Sample[Block], predicted: Iterator[Predicted], interval: bool) -> "pl.DataFrame":
    """A probability for each input row, wherever the rest of its case lies."""
    import polars as pl

    count, stride = sample.pieces.count, fit.layout.stride
    numbers = {name: np.full(count, np.nan) for name in _empty(Target.of(fit), interval).numbers}
    offered, best, problems = np.full(count, -1), np.full(count, -1), np.full(count, NO_CASE, object)
    for block in predicted:
        real = np.flatnonzero(block.rows >= 0)
        rows = block.rows[real]
        for name, values in block.numbers.items():
            numbers[name][rows] = values.T.ravel()[real]
        assert block.best is not None
        offered[rows], best[rows] = real % stride, block.best[real // stride]
        problems[rows] = None if block.problems is None else block.problems[real // stride]
    labels = pl.Series([*fit.family.outcomes, None]).gather(offered % (stride + 1))
    columns = {
        "row": np.arange(count),
        "outcome": labels,
        **numbers,
        "predicted": outcome_series(fit, "predicted", best),
    }
    return pl.DataFrame(columns | {"problem": pl.Series(problems.tolist(), dtype=pl.String)}, nan_to_null=True)


def _with_kept(frames: Iterable["pl.DataFrame"], originals: Iterator["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
    """Both come in row order, in chunks that need not line up."""
    import polars as pl

    held, start = next(originals), 0
    for frame in frames:
        stop = frame["row"][-1] + 1 if len(frame) else start
        while len(held) < stop - start:
            held = pl.concat([held, next(originals)], how="vertical_relaxed")
        kept = held[: stop - start] if len(frame) == stop - start else held[frame["row"] - start]
        held, start = held[stop - start :], stop
        yield pl.DataFrame(
            {"row": frame["row"], **beside(kept.to_dict(), frame.columns), **frame.drop("row").to_dict()}
        )
