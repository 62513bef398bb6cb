"""`surefoot schema`."""

from surefoot.cli import common, flags


def command(json: flags.Json = False, store: flags.Store = None) -> None:
    """Print the suite file's JSON Schema, for editors.

    Example: surefoot schema > surefoot.schema.json
    """
    from surefoot.suite.settings import json_schema

    common.print_json(json_schema())
