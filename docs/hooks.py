"""MkDocs hooks: add the README, the examples and the reference to the site as it is built."""

import inspect
import re
from pathlib import Path

import griffe
from mkdocs.structure.files import File
from typer.testing import CliRunner

import minrisk
from minrisk.cli.main import app

ROOT = Path(__file__).parents[1]
TOPICS = {
    "Studies and rules": ["workflow", "report", "files"],
    "Classifiers": ["classifiers"],
    "Densities": ["densities"],
    "Decisions and errors": ["decision", "evaluation"],
    "Features": ["features"],
    "Clustering": ["clustering"],
    "Images": ["vision"],
    "Theory": ["theory"],
    "Plots": ["plots"],
    "Basics": ["core"],
}
TOPIC_OF_LAYER = {layer: topic for topic, layers in TOPICS.items() for layer in layers}


class Dictionaries(griffe.Extension):
    """Griffe takes a type such as `{label: p}` for a set of choices, with a default. Mark it."""

    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = re.sub(r" : (?=\{\S+: )", " : dict ", obj.docstring.value)


def public_objects():
    """Each public class and function, then the types that those return, with where it is found."""
    found = {
        value: f"These are in `{module.__name__}`."
        for module in (minrisk, minrisk.densities, minrisk.theory, minrisk.plots)
        for name in module.__all__
        if callable(value := getattr(module, name))
    }
    results = [inspect.get_annotations(value).get("return") for value in found]
    for kind in *results, *minrisk.Rule.__subclasses__():
        if inspect.isclass(kind) and kind.__module__.startswith("minrisk."):
            found.setdefault(kind, "These are results of the functions above.")
    return found


def api_pages():
    pages = {topic: f"# {topic}\n" for topic in TOPICS}
    for value, where in public_objects().items():
        topic = TOPIC_OF_LAYER[value.__module__.split(".")[1]]
        if where not in pages[topic]:
            pages[topic] += f"\n---\n\n**{where}**\n"
        pages[topic] += f"\n::: {value.__module__}.{value.__name__}\n"
    return pages


def command_page():
    page = "# Command line\n"
    for command in app.registered_commands:
        text = CliRunner().invoke(app, [command.name, "--help"], prog_name="minrisk").output
        page += f"\n## {command.name}\n\n```text\n{text}```\n"
    return page


def address(title):
    return f"reference/{title.lower().replace(' ', '-')}.md"


def on_config(config):
    config.nav.append({"Reference": [address(title) for title in ["Command line", *TOPICS]]})


def on_files(files, config):
    readme = (ROOT / "README.md").read_text(encoding="utf-8").replace("](docs/", "](")
    pages = {"Command line": command_page(), **api_pages()}
    files.append(File.generated(config, "index.md", content=readme))
    for title, text in pages.items():
        files.append(File.generated(config, address(title), content=text))
    for path in ROOT / "CHANGELOG.md", *(ROOT / "examples").rglob("*.*"):
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=path))


def on_page_markdown(markdown, page, **_):
    """The site has no folder docs/: its pages lie at the top, beside examples/."""
    if "/" in page.file.src_uri:
        return markdown.replace("](../docs/", "](../")
    return markdown.replace("](../README.md", "](index.md").replace("](../", "](")
