"""What is true of some kinds of deviation, for those who act on them without knowing their predictors."""

GRAVE = ("deadline_missed", "rule_broken")
"""A promise was broken. That stays so, even if the condition is over by the time that anyone hears of it."""
ASKED_FOR = ("deadline_at_risk", "deadline_missed", "outcome_at_risk", "rule_broken")
"""Settings and deadlines call for these. They are no false alarms, and lie outside that budget."""
BY_THE_CLOCK = ("deadline_missed",)
"""Conditions that begin at a fixed time, whether or not the source is sending."""
OF_ORDER = ("unexpected_step", "unexpected_intention", "ended_early", "unexpected_counts")
"""A missing event can cause these, so its late arrival explains them."""
FORETELLS = {"deadline_at_risk": "deadline_missed"}
"""A warning, and the condition of the same rule that takes its place."""
