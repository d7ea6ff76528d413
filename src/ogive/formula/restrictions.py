"""Read hypotheses and functions of coefficients, whose names (`plan[T.Pro]`, `low|mid`) are full of operators."""

import re
from collections.abc import Sequence

from ogive.errors import FormulaError
from ogive.formula import expr
from ogive.formula.expr import SUM, Expr
from ogive.formula.parser import END, Parser, reading
from ogive.formula.tokens import NAME, NAME_CHARACTER, NUMBER, TOKEN, brief, respell

_MARK = re.compile(r"\*\*|\S")
_SAME = {"**": "^", '"': "'"}
_COMPOUND = re.compile(rf"{NAME.pattern}(?:\[[^\[\]]*+\]|[:|]{NAME.pattern})+")


def parse_restrictions(text: str, names: Sequence[str]) -> list[Expr]:
    """Read `a = 2 * b`, `a = b = 0` or `a = 0, b = 1` as expressions that are 0 if the hypothesis holds."""
    with reading(text, "what"):
        parser = _CoefficientParser(text, names, "what")
        restrictions = []
        while True:
            left = parser.side()
            if parser.next not in ("=", "=="):
                raise parser.unexpected("'=', as in 'a = 2 * b'")
            while parser.accept("=") or parser.accept("=="):
                right = parser.side()
                difference = left if right.code == "0" else expr.run(SUM, [left, right], ["-"])
                restrictions.append(parser.varying(difference))
                left = right
            if not any(parser.accept(separator) for separator in (",", ";", "and", "&")):
                parser.expect(END)
                return restrictions


def parse_combination(text: str, names: Sequence[str]) -> Expr:
    """Read a function of coefficients, such as `wait / gcost`."""
    with reading(text, "expression"):
        parser = _CoefficientParser(text, names, "expression")
        combination = parser.side()
        if parser.next in ("=", "=="):
            raise FormulaError("A function of coefficients has no '=': to test a restriction, use test().")
        parser.expect(END)
        return parser.varying(combination)


class _CoefficientParser(Parser):
    noun = "coefficient"

    def side(self) -> Expr:
        side = self.expression(SUM)
        self.check_operand(side)
        if side.stepped or any(node.op in ("center", "scale") for node in side.walk()):
            raise FormulaError(f"{brief(side.name)} is neither a coefficient nor a smooth function of coefficients.")
        return side

    def tokenize(self) -> list[str]:
        """Tokens in which the longest coefficient name at each place is one backticked token."""
        spellings: dict[str, list[str]] = {}
        for name in self.names or ():
            if name.strip() and not NUMBER.fullmatch(name):
                spellings.setdefault(_squeeze(name), []).append(name)
        lengths = sorted({len(key) for key in spellings}, reverse=True)
        text, squeezed = self.text, _squeeze(self.text)
        marks = [mark.span() for mark in _MARK.finditer(text)]

        def name_at(at: int) -> tuple[str, int] | None:
            for length in lengths:
                if at + length <= len(marks) and (names := spellings.get(squeezed[at : at + length])):
                    end = marks[at + length - 1][1]
                    written = text[marks[at][0] : end]
                    runs_on = NAME_CHARACTER.match(text, end - 1) and (
                        NAME_CHARACTER.match(text, end) or text.startswith(("(", "[", ":"), end)
                    )
                    if not runs_on and (written in names or (len(names) == 1 and not NAME.fullmatch(names[0]))):
                        return f"`{written if written in names else names[0]}`", end
            return None

        tokens, end = [], 0
        for at, (start, _) in enumerate(marks):
            if start >= end:
                token, end = name_at(at) or _token_at(text, start)
                tokens.append(token)
        return tokens

    def misread(self, message: str) -> FormulaError:
        return FormulaError(message)  # odd names need no backticks here


def _token_at(text: str, start: int) -> tuple[str, int]:
    if misspelt := _COMPOUND.match(text, start):
        return f"`{misspelt[0]}`", misspelt.end()
    token = TOKEN.match(text, start)
    assert token
    return respell(token[0]), token.end()


def _squeeze(text: str) -> str:
    return "".join(_SAME.get(mark, mark) for mark in _MARK.findall(text))
