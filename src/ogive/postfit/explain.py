"""Effects in plain sentences."""

import math
from typing import Any, Self

from ogive.columns import label_of
from ogive.postfit.averages import Where
from ogive.postfit.target import describe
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

    def worded(self, where: Where, places: list[str], level: float) -> Self:
        self._where, self._places, self._level = where, places, level
        return self

    def explain(self) -> Sentences:
        """One sentence for each row. A slope is given for a round step that suits the variable's spread."""
        return Sentences(map(self._sentence, self.rows()))

    def _sentence(self, row: dict[str, Any]) -> str:
        where = self._where
        subject, plural, step = self._move(row)
        setting = " and ".join(f"{name} is {label_of(row[name])}" for name in self._places)
        opening = f"Where {setting}, " if setting else ""
        if row["estimate"] is None:
            return f"{opening}{'the' if opening else 'The'} effect of {row['variable']} ({row['contrast']}) is not known: {row['problem']}."
        quantity = describe(where.fit, where.target.on)
        if row["outcome"] is not None:
            quantity = f"probability of {quantity.removeprefix('probability of each ')} = {row['outcome']}"
        sign = -1 if row["estimate"] < 0 else 1
        ends = [row[name] * step for name in ("estimate", "conf_low", "conf_high") if row[name] is not None]
        if where.target.logged:
            ends, unit = [100 * math.expm1(min(end, 700)) for end in ends], "%"
        else:
            ends, unit = ([100 * end for end in ends], " percentage points") if self.points else (ends, "")
        size, *bounds = (sign * end for end in ends)
        digits = _decimals(max(abs(end) for end in ends))
        verb = ("lower" if sign < 0 else "raise") + ("" if plural else "s")
        sentence = f"{opening}{subject if opening else _capital(subject, row['variable'])} {verb} the {quantity} by {size:,.{digits}f}{unit}"
        if bounds:
            low, high = sorted(bounds)
            unsure = ", so the direction is uncertain" if low < 0 < high else ""
            sentence += f" ({100 * self._level:g}% interval {low:,.{digits}f} to {high:,.{digits}f}{unsure})"
        return sentence + "."

    def _move(self, row: dict[str, Any]) -> tuple[str, bool, float]:
        """What changes, whether that is plural, and by how many of the estimate's units."""
        contrast, name = row["contrast"], row["variable"]
        name += f" for {row['alternative']}" if row["alternative"] else ""
        if contrast.endswith("/dlog(X)"):
            return f"10% more {name}", False, math.log(1.1)
        if contrast.endswith("/dX"):
            step = self._step(row["variable"])
            return f"{step:,g} more {'unit' if step == 1 else 'units'} of {name}", step != 1, step
        if contrast == "+sd":
            return f"one standard deviation more of {name}", False, 1.0
        if " - " in contrast:
            return f"having {name} at {contrast.replace(' - ', ' rather than ', 1)}", False, 1.0
        return f"a change of {contrast} in {name}", False, 1.0

    def _step(self, name: str) -> float:
        where = self._where
        if where.fit.problem is None and where.data is None and "spreads" not in where.fit.known:
            return 1.0
        _, sd, low, high = where.spreads[name]
        step = 10.0 ** math.floor(math.log10(sd * 0.9)) if sd > 0 else 1.0
        return max(step, 1.0) if low.is_integer() and high.is_integer() and high - low > 1 else step


def _capital(subject: str, name: str) -> str:
    return subject if subject.startswith(name) else subject[0].upper() + subject[1:]


def _decimals(size: float) -> int:
    return 0 if size >= 100 else max(1, 1 - math.floor(math.log10(size))) if size > 0 else 1
