"""Each command's options as a dataclass. Nothing heavy is imported, so `--help` is quick."""
