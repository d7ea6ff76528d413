"""Effects in plain sentences."""

import math
from typing import Any, Self

from ogive.columns import label_of
from ogive.postfit.scope import Scope
from ogive.postfit.target import describe
from ogive.postfit.variables import category_of
from ogive.tables import Table, escape_html, printable

CAUTION = "These are associations in the model, with the other variables held fixed."


class Sentences(list[str]):
    """A list of sentences that prints one to a line."""

    def __str__(self) -> str:
        return "\n".join(map(printable, [*self, CAUTION]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<ul>{''.join(f'<li>{escape_html(each)}</li>' for each in self)}</ul><p>{CAUTION}</p>"


class Effects(Table):
    """A table of effects, which can also say them in words."""

    def worded(self, scope: Scope, level: float) -> Self:
        self._scope, self._level = scope, level
        return self

    def explain(self) -> Sentences:
        """One sentence for each row. A slope is given for a round step that suits the variable's spread."""
        places = self.columns[self.columns.index("outcome") + 1 : self.columns.index("estimate")]
        sentences = Sentences()
        for row in self.rows():
            setting = " and ".join(f"{name} is {label_of(row[name])}" for name in places)
            sentence = self._clause(row)
            sentences.append(f"Where {setting}, {sentence}." if setting else f"{sentence[0].upper()}{sentence[1:]}.")
        return sentences

    def _clause(self, row: dict[str, Any]) -> str:
        if row["estimate"] is None:
            return f"the effect of {row['variable']} ({row['contrast']}) is not known: {row['problem']}"
        target = self._scope.target
        subject, plural, step = self._move(row)
        quantity = describe(self._scope.fit, target.on)
        if row["outcome"] is not None:
            quantity = f"{quantity.replace(' each ', ' ', 1)} = {row['outcome']}"
        ends = [row[name] * step for name in ("estimate", "conf_low", "conf_high") if row[name] is not None]
        if target.logged:
            ends, unit = [100 * math.expm1(min(end, 700)) for end in ends], "%"
        else:
            ends, unit = ([100 * end for end in ends], " percentage points") if self.points else (ends, "")
        sign, digits = -1 if row["estimate"] < 0 else 1, _decimals(max(map(abs, ends)))
        size, *bounds = (sign * end for end in ends)
        verb = ("lower" if sign < 0 else "raise") + ("" if plural else "s")
        clause = f"{subject} {verb} the {quantity} by {size:,.{digits}f}{unit}"
        if not bounds:
            return clause
        low, high = sorted(bounds)
        unsure = ", so the direction is uncertain" if low < 0 < high else ""
        return f"{clause} ({100 * self._level:g}% interval {low:,.{digits}f} to {high:,.{digits}f}{unsure})"

    def _move(self, row: dict[str, Any]) -> tuple[str, bool, float]:
        """What changes, whether that is plural, and by how many of the estimate's units."""
        contrast, name = row["contrast"], row["variable"]
        name += f" for {row['alternative']}" if row["alternative"] else ""
        if contrast.endswith("/dlog(X)"):
            return f"10% more {name}", False, math.log(1.1)
        if contrast.endswith("/dX"):
            step = self._step(row["variable"])
            amount = f"{step:,.0f}" if 1 <= step < 1e15 else f"{step:g}"
            return f"{amount} more {'unit' if step == 1 else 'units'} of {name}", step != 1, step
        if contrast == "+sd":
            return f"one standard deviation more of {name}", False, 1.0
        if contrast.endswith(": 1 - 0"):
            return f"having {contrast.removesuffix(': 1 - 0')} true rather than false", False, 1.0
        if " - " in contrast:
            to, start = self._ends(row["variable"], contrast)
            return f"having {name} at {to} rather than {start}", False, 1.0
        return f"a change of {contrast} in {name}", False, 1.0

    def _ends(self, name: str, contrast: str) -> tuple[str, str]:
        """A level's own label may hold a dash, as in "18 - 25"."""
        category = category_of(self._scope.fit.layout, name)
        parts = contrast.split(" - ")
        splits = [(" - ".join(parts[:at]), " - ".join(parts[at:])) for at in range(1, len(parts))]
        return next((each for each in splits if category and set(each) <= set(category.levels)), splits[0])

    def _step(self, name: str) -> float:
        scope = self._scope
        if scope.fit.nobs is None and scope.data is None:
            return 1.0
        _, sd, low, high = scope.spreads[name]
        step = 10.0 ** math.floor(math.log10(sd * 0.9)) if sd > 0 else 1.0
        return max(step, 1.0) if low.is_integer() and high.is_integer() and sd > 0.4 else step


def _decimals(size: float) -> int:
    return 0 if size >= 100 else max(1, 1 - math.floor(math.log10(size))) if size > 0 else 1
