"""The words of a table: readable names for ogive's columns, and users' text made harmless."""

import re

HEADERS = {
    "above_one": "Predictions above 1",
    "aic": "AIC",
    "auc": "AUC",
    "below_zero": "Predictions below 0",
    "bic": "BIC",
    "brier": "Brier score",
    "conf_high": "Upper",
    "conf_low": "Lower",
    "dropped": "Rows dropped",
    "false_negative": "False negatives",
    "false_positive": "False positives",
    "loglik": "Log-likelihood",
    "loglik_null": "Null log-likelihood",
    "lr_df": "LR df",
    "lr_statistic": "LR statistic",
    "mcfadden_r2": "McFadden's R²",
    "nobs": "Observations",
    "p_value": "p",
    "r2": "R²",
    "std_error": "Std. error",
    "true_negative": "True negatives",
    "true_positive": "True positives",
} | {
    name: name.replace("_", " ").capitalize()
    for name in (
        *("accuracy", "after", "alternative", "base_rate", "before", "bin", "contrast", "cost", "count", "cutoff"),
        *("equation", "estimate", "fitted", "fold", "in_sample", "iteration", "kind", "log_loss", "majority_accuracy"),
        *("method", "observed", "outcome", "precision", "predicted", "problem", "residual", "row", "sensitivity"),
        *("share", "specificity", "statistic", "step", "term", "tested", "variable"),
    )
}

# Control codes, line separators, changes of writing direction, and what neither UTF-8 nor XML can hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    r"""The text on one line, with each control character spelt out, such as `\n` or `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
