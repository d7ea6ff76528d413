"""The models. To add one, write its family and list it here."""

from ogive.families.base import Family
from ogive.families.binary import Cloglog, LinearProbability, Logit, Probit
from ogive.families.counts import NegativeBinomial, Poisson
from ogive.families.heckman import Heckman, HeckmanTwoStep
from ogive.families.mprobit import MultinomialProbit
from ogive.families.multinomial import ConditionalLogit, MultinomialLogit
from ogive.families.nested import NestedLogit
from ogive.families.ordered import OrderedLogit, OrderedProbit
from ogive.families.tobit import Tobit

MODELS: dict[str, type[Family]] = {
    family.name: family
    for family in (
        LinearProbability,
        Logit,
        Probit,
        Cloglog,
        MultinomialLogit,
        OrderedLogit,
        OrderedProbit,
        ConditionalLogit,
        NestedLogit,
        MultinomialProbit,
        Poisson,
        NegativeBinomial,
        Tobit,
        Heckman,
    )
}
FAMILIES = MODELS | {HeckmanTwoStep.name: HeckmanTwoStep}
"""Every family that a fit can end up with."""
