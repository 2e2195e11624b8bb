"""The commands on an image with marked regions."""

from minrisk.cli.options.common import Options


def claims(given: Options) -> bool:
    return False
