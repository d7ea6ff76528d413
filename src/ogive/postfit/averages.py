"""Work estimands out over the rows, or at chosen values, and lay the results out as columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ogive.columns import Array, Frame
from ogive.errors import OptionError
from ogive.families.base import label_position
from ogive.fitting.fit import Fit
from ogive.fitting.groups import Grouping, find_groups
from ogive.fitting.problem import working_numbers
from ogive.fitting.sample import Sample
from ogive.fitting.selection import Block, rows_of
from ogive.postfit import variables
from ogive.postfit.changes import Change, as_column, changed, settings
from ogive.postfit.estimands import Calculator, Estimand, Singly, Sums
from ogive.postfit.estimates import delta_errors
from ogive.postfit.target import Target, no_usable_rows, rows_for

OTHERS = {
    "observed": "Averaged over {}.",
    "mean": "Other variables are at their means, and categories at their shares.",
    "typical": "Other numbers are at their means, and categories and 0/1 columns at their commonest value.",
}


class Results(NamedTuple):
    """`value` and `error` run over estimands, places and outcomes. `places` names each place."""

    value: Array
    error: Array
    places: dict[str, Any]
    problems: dict[int, str]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Where:
    """Which rows, with which variables set, in which groups. With an `alternative`, only its attributes are set."""

    fit: Fit
    target: Target
    data: Any
    at: dict[str, list[Any]]
    others: str
    by: tuple[str, ...]
    alternative: int | None = None

    @staticmethod
    def of(
        fit: Fit,
        target: Target,
        data: Any,
        at: Any = None,
        others: str = "observed",
        by: Any = None,
        alternative: Any = None,
    ) -> "Where":
        if isinstance(at, str) and at in ("mean", "typical"):
            at, others = None, at
        if not isinstance(others, str) or others not in OTHERS:
            raise OptionError(f'others must be "observed", "mean" or "typical", not {others!r}.', "others")
        names = () if by is None else tuple(by) if isinstance(by, list | tuple) else (by,)
        if not all(isinstance(name, str) for name in names):
            raise OptionError("by must be the name of a column, or a list of names.", "by")
        values = settings(fit, at)
        if alternative is None:
            return Where(fit, target, data, values, others, names)
        if not target.layout.long:
            raise OptionError(
                "alternative= is for long choice data, in which variables differ by alternative.", "alternative"
            )
        return Where(
            fit,
            target,
            data,
            values,
            others,
            names,
            label_position(fit.family.outcomes, alternative, "alternative", "alternative"),
        )

    def setting(self, name: str, value: Any) -> Change:
        return Change(name, value, alternative=self.alternative if name in variables.varying(self.fit) else None)

    @cached_property
    def is_fully_set(self) -> bool:
        return (
            bool(self.at)
            and not self.by
            and self.data is None
            and self.at.keys() >= set(self.target.layout.columns)
            and not self.target.layout.long
        )

    @property
    def uses_own_means(self) -> bool:
        return self.others != "observed" and self.data is None and not self.by

    @cached_property
    def sample(self) -> Sample[Block]:
        sample = rows_for(self.fit, self.target.layout, self.data, self.by)
        if cases := self.fit.outcome.cases:
            sample.sum(
                partial(_check_by, replace(cases, constant=tuple((name, "by") for name in self.by)))
            ) if self.by else None
        return sample

    @cached_property
    def binary(self) -> frozenset[str]:
        return variables.binary_columns(
            self.fit, None if self.fit.binary is not None or self.is_fully_set else self.sample
        )

    @cached_property
    def spreads(self) -> dict[str, list[float]]:
        if self.data is None:
            return variables.own_spreads(self.fit)
        return variables.spreads(self.fit, self.sample, self.target.layout)

    @cached_property
    def grouping(self) -> Grouping | None:
        return find_groups(self.sample, self.by) if self.by else None

    @property
    def setting_count(self) -> int:
        return len(next(iter(self.at.values()), [None]))

    def results(self, estimands: Sequence[Estimand], average: bool = True) -> Results:
        calculator = Calculator(self.target, estimands, int(self.fit.has_errors))
        if self.others != "observed" or self.is_fully_set:
            return self._at_profile(calculator)
        changes = [
            [self.setting(name, values[i]) for name, values in self.at.items()] for i in range(self.setting_count)
        ]
        sample = self.sample.sized(2 * working_numbers(self.target.family, self.target.layout))
        return self._averaged(calculator, sample, changes) if average else self._by_row(calculator, sample, changes)

    def _places(self, inner: dict[str, Any], count: int) -> dict[str, Any]:
        outer = {name: [value for value in values for _ in range(count)] for name, values in self.at.items()}
        repeated = {f"{name}_" if name in outer else name: values for name, values in inner.items()}
        return outer | {
            name: np.tile(values, self.setting_count) if isinstance(values, np.ndarray) else values * self.setting_count
            for name, values in repeated.items()
        }

    def _averaged(self, calculator: Calculator, sample: Sample[Block], changes: list[list[Change]]) -> Results:
        grouping = self.grouping
        found, losses = sample.sum_and_losses(partial(_block_sums, calculator, changes, grouping))
        if found is None:
            raise no_usable_rows()
        sums, problems, nobs, rows = found
        means = (sums[..., :-1, :] / sums[..., -1:, :]).transpose(1, 0, 4, 2, 3)
        means = means.reshape(len(means), -1, *means.shape[3:])
        error = delta_errors(means[..., :-1], self.fit.errors.covariance)
        unit = "cases" if self.target.layout.long else "rows"
        notes = [OTHERS["observed"].format(f"the {nobs:,} {unit}" + (" used" if self.data is None else " given"))]
        if self.data is not None and losses.eligible > rows:
            notes.append(
                f"{losses.eligible - rows:,} rows of the data were left out, because they cannot be predicted."
            )
        places = self._places(grouping.keys, grouping.count) if grouping else self._places({}, 1)
        return Results(means[..., -1], error, places, _first(problems, "in some rows, "), notes)

    def _by_row(self, calculator: Calculator, sample: Sample[Block], changes: list[list[Change]]) -> Results:
        blocks = list(sample.map(partial(_block_rows, calculator, changes, self.grouping, self.fit.errors.covariance)))
        if not blocks:
            raise no_usable_rows()
        found, rows, groups = (np.concatenate([block[i] for block in blocks], axis=-1) for i in (0, 2, 3))
        found = found.transpose(3, 1, 0, 4, 2).reshape(2, found.shape[1], -1, found.shape[2])
        keys = (
            {name: [values[g] for g in groups.tolist()] for name, values in self.grouping.keys.items()}
            if self.grouping
            else {}
        )
        problems = {e: reasons for block in blocks for e, reasons in block[1].items()}
        return Results(
            found[0], np.sqrt(found[1]), self._places({"row": rows, **keys}, len(rows)), _first(problems), []
        )

    def _at_profile(self, calculator: Calculator) -> Results:
        layout, grouping = self.target.layout, self.grouping
        columns: dict[str, Array] = {}
        if not self.is_fully_set:
            columns = (
                variables.own_means(self.fit)
                if self.uses_own_means
                else variables.means(self.fit, self.sample, layout, grouping)
            )
            columns = variables.typical(columns, self.binary) if self.others == "typical" else columns
        count = grouping.count if grouping else 1
        rows = np.arange(count * layout.stride)
        for values in columns.values() if layout.long else ():
            rows[np.isnan(values.reshape(len(rows), -1)).any(axis=1)] = -1  # never on offer in this group
        columns = {name: np.nan_to_num(values, nan=1.0) for name, values in columns.items()} if layout.long else columns
        frame = Frame(dict(columns), rows).take(rows_of(np.tile(np.arange(count), self.setting_count), layout.stride))
        places = self._places(grouping.keys if grouping else {}, count)
        frame = changed(frame, layout, [self.setting(name, as_column(places[name])) for name in self.at])
        results, problems = calculator(frame, Singly(self.fit.errors.covariance))
        found = np.array(results).transpose(2, 0, 3, 1)
        error = np.sqrt(found[1]) if self.fit.has_errors else np.full_like(found[1], np.nan)
        return Results(found[0], error, places, _first(problems), [] if self.is_fully_set else [OTHERS[self.others]])


def tabulate(
    results: Results, labels: dict[str, list[Any]], outcomes: Sequence[str | None]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The columns that name each row: the estimands' and outcomes', and the places'."""
    estimands, places, count = results.value.shape
    own = {name: [value for value in values for _ in range(places * count)] for name, values in labels.items()}
    own["outcome"] = list(outcomes) * (estimands * places)

    def spread(values: Any) -> Any:
        if isinstance(values, np.ndarray):
            return np.tile(np.repeat(values, count), estimands)
        return [
            int(v) if isinstance(v, float) and whole else v
            for whole in [_all_whole(values)]
            for v in values
            for _ in range(count)
        ] * estimands

    return own, {name: spread(values) for name, values in results.places.items()}


def problem_column(results: Results) -> list[str | None]:
    unknown = np.isnan(results.value).reshape(len(results.value), math.prod(results.value.shape[1:]))
    return [
        results.problems.get(e, "it is undefined") if each else None
        for e, row in enumerate(unknown.tolist())
        for each in row
    ]


def _all_whole(values: list[Any]) -> bool:
    return all(not isinstance(value, float) or (value.is_integer() and abs(value) < 1e15) for value in values)


def _first(problems: dict[int, list[str]], prefix: str = "") -> dict[int, str]:
    return {e: prefix + reasons[0] for e, reasons in problems.items()}


def _check_by(cases: Any, block: Block) -> None:
    cases(block.offers().frame)


def _each_setting(
    calculator: Calculator, changes: list[list[Change]], frame: Frame, reducer: Any
) -> tuple[Array, dict]:
    found = [calculator(changed(frame, calculator.target.layout, each), reducer()) for each in changes]
    return np.array([results for results, _ in found]), {e: reasons for _, each in found for e, reasons in each.items()}


def _block_sums(calculator: Calculator, changes: list[list[Change]], grouping: Grouping | None, block: Block) -> tuple:
    groups = grouping.codes(block.units().frame) if grouping else None
    sums = Sums(block.weight, groups, grouping.count if grouping else 1, len(block))
    rows = len(block) if block.stride == 1 else int((block.frame.positions() >= 0).sum())
    return *_each_setting(calculator, changes, block.frame, lambda: sums), block.nobs, rows


def _block_rows(
    calculator: Calculator, changes: list[list[Change]], grouping: Grouping | None, covariance: Array, block: Block
) -> tuple:
    found, problems = _each_setting(calculator, changes, block.frame, partial(Singly, covariance))
    if not calculator.order:
        found[..., 1, :] = np.nan
    groups = grouping.codes(block.units().frame) if grouping else np.zeros(0, np.intp)
    positions = block.frame.positions().reshape(len(block), -1)
    return found, problems, np.where(positions < 0, positions.max(), positions).min(axis=1), groups
