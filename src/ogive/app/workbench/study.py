"""One request's view of an analysis: its data and its model under the choices that came with the request."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import ogive
from ogive.app.workbench.calls import Call
from ogive.app.workbench.controls import Choices, Form, Patch, Problem
from ogive.app.workbench.dataset import Dataset, Origin
from ogive.app.workbench.memo import Watcher
from ogive.app.workbench.recipe import ModelForm, Recipe, patch_for
from ogive.app.workbench.store import Analysis
from ogive.app.workbench.suggestion import model_name
from ogive.columns import label_of
from ogive.errors import OgiveError

if TYPE_CHECKING:
    from ogive.model import Model

VIEW = "view."
"""The start of the name of each choice that changes what is shown and not what is fitted."""

READING = ("sheet", "decimal", "na", "labels")

_REMEDIES = {
    "event": "Make {} the event",
    "base": "Use {} as the base",
    "order": "Use the order {}",
    "model": "Use {}",
    "formula": "Use {}",
    "sheet": "Read the sheet {}",
    "penalty=firth": "Use Firth's penalty",
    "labels=merge": "Merge the labels",
    "labels=keep": "Keep the labels apart",
    "decimal=,": "Read 1,5 as one and a half",
    "decimal=.": "Read 1.5 as one and a half",
    "left=None": "No lower limit",
    "na": "Treat {} as missing",
}


class Study:
    def __init__(self, analysis: Analysis, choices: Choices, watcher: Watcher) -> None:
        self.analysis, self.choices, self.watcher = analysis, choices, watcher
        self.reading_form = Form(choices)
        self.reading = ask_reading(self.reading_form, analysis.origin)

    def open(self, origin: Origin, reading: dict[str, Any]) -> Dataset:
        work = partial(Dataset.open, origin, reading)
        return self.analysis.data.get((origin, repr(reading)), work, f"Reading {origin.name}", self.watcher)

    @cached_property
    def dataset(self) -> Dataset:
        return self.open(self.analysis.origin, self.reading)

    @cached_property
    def form(self) -> ModelForm:
        return ModelForm(self.choices, self.dataset)

    @cached_property
    def recipe(self) -> Recipe:
        if self.form.recipe is None:
            raise OgiveError("Choose an outcome first.", option="outcome")
        return self.form.recipe

    @cached_property
    def model(self) -> "Model":
        return self.fit(self.recipe)

    def fit(self, recipe: Recipe) -> "Model":
        options = recipe.options | self.reading
        work = partial(ogive.fit, recipe.formula, self.dataset.source, model=recipe.model, **options)
        return self.analysis.fits.get((self.dataset, repr(recipe)), work, "Fitting the model", self.watcher)

    def result(self, call: Call) -> Any:
        key = (self.dataset, repr(self.recipe), str(call), self.analysis.scoring)
        doing = "Drawing the chart" if call.name == "plot" else "Working out the results"
        return self.analysis.results.get(key, partial(call.run, self.model), doing, self.watcher)

    def fitting_problem(self, error: OgiveError, fitting: bool) -> Problem:
        """Put an error of reading or fitting beside the control at fault."""
        controls = self.reading_form.by_option | (self.form.by_option if fitting else {})
        outcome = self.form.outcome if fitting else ""
        problem = self.problem(error, partial(patch_for, outcome=outcome))
        if control := controls.get(error.option or "") or controls.get("formula"):
            problem.control, control.problem = control, problem
        return problem

    def problem(self, error: OgiveError, patch: Callable[[dict[str, Any]], Patch | None]) -> Problem:
        """The error with a button for each remedy that `patch` can turn into choices."""
        message = str(error)
        patches = [(remedy, patch(remedy)) for remedy in error.remedies]
        return Problem(message, [(_in_words(remedy), change) for remedy, change in patches if change])


def ask_reading(form: Form, origin: Origin) -> dict[str, Any]:
    """The options with which to read a file."""
    if origin.example:
        return {}
    hint = "Separate several with semicolons."
    with form.group("fields", "reading"):
        options = {
            "sheet": origin.sheets and form.select("sheet", "Sheet", origin.sheets, blank="Automatic"),
            "decimal": form.select(
                "decimal", "Decimal mark", {".": "Point: 1.5", ",": "Comma: 1,5"}, blank="Automatic"
            ),
            "na": [each for each in re.split(r"\s*;\s*", form.text("na", "Missing values", "NA", hint)) if each],
            "labels": form.select(
                "labels", "Labels that differ in case", {"merge": "Merge", "keep": "Keep apart"}, blank="Automatic"
            ),
        }
    return {name: value for name, value in options.items() if value}


def _in_words(remedy: dict[str, Any]) -> str:
    phrases = []
    for name, value in remedy.items():
        text = ", ".join(map(label_of, value)) if isinstance(value, list | tuple) else label_of(value)
        pattern = _REMEDIES.get(f"{name}={text}") or _REMEDIES.get(name)
        shown = model_name(text) if name == "model" else f"“{text}”"
        phrases.append(
            pattern.format(shown) if pattern else f"Drop {name}" if value is None else f"Set {name} to {shown}"
        )
    return "; ".join(phrases)
