"""`genesis models`. None of these starts a node."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from genesis_cluster.frontends.cli.output import AsJson, notify, print_json, print_table, say

app = typer.Typer(help="List, download and choose models.")


@app.command("list")
def list_(as_json: AsJson = False) -> None:
    """Show the recommended models, and those on this machine."""
    from genesis_cluster.base.home import Home
    from genesis_cluster.config import load_settings
    from genesis_cluster.core.models.catalogue import list_models

    listings = list_models(load_settings(Home.from_environment()), os.environ)
    if as_json:
        print_json({"models": [asdict(listing) for listing in listings]})
        return
    rows = [("", "MODEL", "SIZE", "HERE", "")]
    for model in listings:
        size = f"{model.size / 1e9:.1f} GB" if model.size else ""
        rows.append(("*" * model.default, model.spec, size, "yes" * model.downloaded, model.note))
    print_table(rows)


@app.command()
def pull(
    model: Annotated[str | None, typer.Argument(help="Default: the chat and embedding models.")] = None,
    as_json: AsJson = False,
) -> None:
    """Download models to your cache."""
    from genesis_cluster.core.models import catalogue

    ready = catalogue.pull(model, notify)
    print_json({"models": ready}) if as_json else say("\n".join(f"{name} is ready" for name in ready))


@app.command("install-vllm")
def install_vllm(
    folder: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: in your cache.")] = None,
    as_json: AsJson = False,
) -> None:
    """Give vLLM's GPU build an environment of its own, at the version that Genesis was written for."""
    from genesis_cluster.core.models.vllm import installation

    program = installation.install_vllm((folder or installation.default_folder()).absolute(), notify)
    print_json({"vllm": program}) if as_json else say(f"{program} is ready")
    if folder:
        notify(f"To use it, set GENESIS_VLLM={folder.absolute()}")


@app.command()
def use(
    model: Annotated[str, typer.Argument(help="As for `solve --model`.")], as_json: AsJson = False
) -> None:
    """Make a model this instance's default."""
    from genesis_cluster.base.home import Home
    from genesis_cluster.config import save_setting
    from genesis_cluster.core.models.spec import parse_spec

    spec = str(parse_spec(model))
    save_setting(Home.from_environment(), "model", spec)
    if os.environ.get("GENESIS_MODEL"):
        notify("GENESIS_MODEL is set, and overrides this")
    print_json({"model": spec}) if as_json else say(f"Goals now use {spec}.")
