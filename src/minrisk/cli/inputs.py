"""From the words of a command line to rules and policies."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from minrisk.cli.options.policy import PolicyOptions
from minrisk.cli.options.rules import RuleOptions
from minrisk.core.errors import InputError
from minrisk.decision.policy import Policy
from minrisk.files.losses import read_loss
from minrisk.workflow.rule import Rule
from minrisk.workflow.storage import load

BATCH = "batch"


def _pairs(words: Sequence[str], option: str, example: str) -> dict[str, Any]:
    pairs = {}
    for word in words:
        name, equals, value = (part.strip() for part in word.rpartition("="))
        if not equals or name in pairs:
            raise InputError(f"{option} takes each name once, as in {example}, not {word!r}.")
        pairs[name] = _value(value)
    return pairs


def _value(word: str) -> Any:
    for kind in int, float:
        with contextlib.suppress(ValueError):
            return kind(word)
    return {"true": True, "yes": True, "false": False, "no": False}.get(word.lower(), word)


def settings_of(words: Sequence[str] | None) -> dict[str, Any]:
    return _pairs(words or (), "--set", "n_neighbors=1")


def policy_of(given: PolicyOptions, saved: Policy) -> Policy:
    """The saved policy, with each part that an option gives replaced."""
    names = "reject_cost", "max_review", "unknown", "otherwise"
    changes = {name: getattr(given, name) for name in names if getattr(given, name) is not None}
    if given.loss is not None:
        changes["loss"] = read_loss(given.loss)
    if given.priors == "equal" or (given.priors == BATCH and not isinstance(given, RuleOptions)):
        changes["priors"] = given.priors
    elif given.priors not in (None, BATCH):
        pairs = _pairs(given.priors.split(","), "--priors", "good=0.9,bad=0.1")
        try:
            changes["priors"] = {name: float(value) for name, value in pairs.items()}
        except (TypeError, ValueError):
            raise InputError(f"--priors takes numbers from 0 to 1, not {given.priors!r}.") from None
    return replace(saved, **changes) if changes else saved


def rule_of(given: RuleOptions) -> Rule:
    rule = load(given.rule)
    if not isinstance(rule, Rule):
        raise InputError(
            f"{given.rule} holds a {type(rule).__name__}, which knows no table's columns. "
            "Open it with minrisk.load, or save the rule of a study."
        )
    return rule.with_policy(policy_of(given, rule.policy))


def for_batch(rule: Rule, frame: pl.DataFrame, given: PolicyOptions) -> Rule:
    """With `--priors batch`, the rule under the class shares that the rows suggest."""
    if given.priors != BATCH:
        return rule
    return rule.with_policy(replace(rule.policy, priors=rule.estimate_priors(frame)))
