"""The commands on pictures of objects."""

from minrisk.cli.options.common import Options


def claims(given: Options) -> bool:
    return False
