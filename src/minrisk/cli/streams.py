"""The commands on tables larger than memory."""

from minrisk.cli.options.common import Options


def claims(given: Options) -> bool:
    return False
