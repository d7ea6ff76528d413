"""Kept models, side by side. A kept model is its choices, so it survives a reload and can be gone back to."""

import json
from dataclasses import replace
from hashlib import sha256

from ogive.app.workbench.calls import Call, Named
from ogive.app.workbench.controls import Choices, Patch, checked_choices
from ogive.app.workbench.page import Page
from ogive.app.workbench.recipe import BINARY, ModelForm, Recipe
from ogive.app.workbench.store import MOST_KEPT
from ogive.app.workbench.study import READING, VIEW, Study
from ogive.app.workbench.suggestion import model_name
from ogive.errors import OgiveError

KEPT = f"{VIEW}kept"
_SHOW = {"coefficients": "Coefficients", "odds_ratios": "Odds ratios"}


def _model_choices(choices: Choices) -> Choices:
    return {key: value for key, value in choices.items() if not key.startswith(VIEW) and key not in READING}


def kept_models(study: Study) -> dict[str, tuple[Choices, Recipe]]:
    """Each kept model's choices and recipe, by the text that stands for it among the choices."""
    kept = {}
    for text in study.reading_form.all_chosen(KEPT)[:MOST_KEPT]:
        choices = checked_choices(json.loads(text))
        if recipe := ModelForm(choices, study.dataset).recipe:
            kept[text] = choices, recipe
    return kept


def keeping(study: Study) -> Patch | None:
    """The change that keeps the present model, or None if it is kept already or there is no more room."""
    kept = kept_models(study)
    if len(kept) >= MOST_KEPT or any(recipe == study.recipe for _, recipe in kept.values()):
        return None
    return {KEPT: [*kept, json.dumps(_model_choices(study.choices))]}


def compare(page: Page) -> None:
    study = page.study
    kept = kept_models(study)
    page.heading("Side by side", f"Keep up to {MOST_KEPT} models, and see them beside the present one.")
    recipes = {}
    for number, (text, (choices, recipe)) in enumerate(kept.items(), 1):
        usual = f"({number}) {model_name(recipe.model)}"
        with page.group("kept", f"kept:{number}", hint=recipe.formula) as group:
            name = (
                page.text(f"name:{sha256(text.encode()).hexdigest()[:12]}", f"Name of model {number}", usual) or usual
            )
            if recipe != study.recipe:
                page.button(
                    f"restore:{number}", "Go back to it", dict.fromkeys(_model_choices(study.choices)) | choices
                )
            page.button(f"forget:{number}", "Remove", {KEPT: [each for each in kept if each != text]})
        try:
            study.fit(recipe)
        except OgiveError as error:
            group.problem = study.problem(error, lambda remedy: None)
        else:
            recipes[f"{name} ({number})" if name in recipes else name] = recipe
    if study.recipe not in recipes.values():
        recipes["Present model" if recipes else model_name(study.recipe.model)] = study.recipe
    with page.group("fields", "compare-fields"):
        show = page.select("show", "Show", _SHOW, blank="Effects")
    if study.recipe.model in BINARY and page.flag("links", "Add the same formula as a linear model, logit and probit"):
        options = {name: value for name, value in study.recipe.options.items() if name != "penalty"}
        rivals = (replace(study.recipe, model=name, options=options) for name in ("lpm", "logit", "probit"))
        recipes |= {model_name(rival.model): rival for rival in rivals if rival not in recipes.values()}
    if len(recipes) < 2:
        page.add("note", "alone", "Press “Keep this model”, then change the model to see the two together.")
        return
    models = [Named(study.fit(recipe), _fitting(study, recipe)) for recipe in recipes.values()]
    page.table("comparison", Call("og.compare", *models, names=list(recipes), show=show))


def _fitting(study: Study, recipe: Recipe) -> str:
    if recipe == study.recipe:
        return "m"
    options = "".join(f", {name}={value!r}" for name, value in (recipe.options | study.reading).items())
    return f"og.{recipe.model}({recipe.formula!r}, {study.dataset.code}{options})"
