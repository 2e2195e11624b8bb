"""`minrisk show`."""

from minrisk.cli import inputs, places, wording
from minrisk.cli.options.rules import Show
from minrisk.cli.terminal import note, say, say_json
from minrisk.core.errors import InputError
from minrisk.workflow.storage import save


def run(given: Show) -> None:
    if given.priors == inputs.BATCH:
        raise InputError("--priors batch needs a table: use it with apply or test.")
    rule = inputs.rule_of(given)
    if given.name:
        save(rule, path := places.output_named(given.name, ".minrisk", given))
        note(f"Saved as {path}.")
    if given.json:
        say_json(wording.rule_json(rule))
        return
    say(*wording.describe(rule))
    if rule.has_error:
        assessment = rule.assessment
        say("", *wording.table_lines(assessment), "")
        say(wording.error_line(rule.error, "Held-out error"))
        if rule.policy.has_costs:
            say(wording.cost_line(rule.cost, assessment))
        say(*wording.rejection_lines(assessment))
    else:
        say("Clusters are not true classes, so the rule has no error rate.")
    say(*wording.policy_lines(rule.model.terms_))
