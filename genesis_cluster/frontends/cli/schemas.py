"""`genesis schemas`."""

import textwrap
from typing import Annotated

import typer
from typer import Argument, Option

from genesis_cluster.base.enums import enum_name
from genesis_cluster.frontends.cli.following import connect
from genesis_cluster.frontends.cli.output import AsJson, document_of, print_json, print_table, say
from genesis_cluster.frontends.cli.result import DIFF_COLOURS
from genesis_cluster.v1.dream_pb2 import Schema, Stage

SchemaId = Annotated[str, Argument(metavar="ID", help="A schema's id, or the start of one.")]

app = typer.Typer(help="Fixes that were generalised, and are tried first where they match.")


@app.command("list")
def list_(
    project: Annotated[str | None, Option(metavar="P", help="Default: all projects.")] = None,
    as_json: AsJson = False,
) -> None:
    """List schemas, most trusted first."""
    with connect() as client:
        schemas = list(client.learning.schemas(project))
    if as_json:
        print_json({"schemas": list(map(document_of, schemas))})
    elif schemas:
        print_table([("ID", "STAGE", "CONFIDENCE", "PROJECT", "RULE"), *map(_row, schemas)])
    else:
        say("No schemas yet. Apply a patch, or run `genesis learn --from-git .`")


@app.command()
def explain(schema_id: SchemaId, as_json: AsJson = False) -> None:
    """Show a schema's rules, the fix that it came from, and its record."""
    from genesis_cluster.core.proposers.schemas.pattern import shown

    with connect() as client:
        schema = client.learning.schema(schema_id)
    if as_json:
        print_json(document_of(schema))
        return
    say(
        f"schema {schema.id}: {enum_name(Stage, schema.stage)}, confidence {schema.confidence:.2f}", bold=True
    )
    rows = [("from", f"peer {schema.origin}")] if schema.origin else []
    for rule in schema.rules:
        rows += [("finds", shown(rule.before)), ("writes", shown(rule.after) or "nothing")]
        rows += [
            ("where", f"{shown(free.hole)} is a variable in reach, like `{free.variable}`")
            for free in rule.free_holes
        ]
    rows += [("needs", needed.statement) for needed in schema.imports]
    rows.append(("record", f"tried in {schema.tried} goals, and passed their tests in {schema.passed}"))
    rows += [
        ("for" if each.accepted else "against", f"{each.source} in {each.project}")
        for each in schema.precedents
    ]
    for label, text in rows:
        say(f"  {label:<10}" + text.replace("\n", "\n" + " " * 12))
    say("\nFirst seen as:")
    for line in schema.example.splitlines():
        say(line, colour=DIFF_COLOURS.get(line[:1]))


@app.command()
def retire(
    schema_id: SchemaId,
    restore: Annotated[bool, Option("--restore", help="Take a retirement back.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stop using a schema, even if its fix is seen again."""
    with connect() as client:
        schema = client.learning.retire(schema_id, restore=restore)
    if as_json:
        print_json(document_of(schema))
    elif restore and schema.stage == Stage.STAGE_RETIRED:
        say(f"schema {schema.id} stays retired, since more of its fixes were undone than kept")
    else:
        say(f"schema {schema.id} is {'in use again' if restore else 'retired'}")


def _row(schema: Schema) -> tuple[str, ...]:
    from genesis_cluster.core.proposers.schemas.pattern import in_words

    rule = textwrap.shorten(in_words(schema).replace("`", ""), 80, placeholder="…")
    project = schema.project + (f" (peer {schema.origin})" if schema.origin else "")
    return schema.id, enum_name(Stage, schema.stage), f"{schema.confidence:.2f}", project, rule
