"""Fills a plugin's settings model from `[plugins.NAME]`."""

from typing import Any

from pydantic import ValidationError

from manydoor._arguments import Conformer, Mismatch
from manydoor._capability import describe
from manydoor._config import Config, Switches
from manydoor._errors import Failure
from manydoor._hints import adapter_for, schema_of
from manydoor._plugin import Plugin
from manydoor._schemas import for_input
from manydoor._spec import Schema
from manydoor._variables import conceal_variables, expand_variables


def read_settings(plugin: Plugin, config: Config) -> Any:
    """Return the plugin's settings, with each `${VAR}` expanded, or None if it has no model for them.

    Raises:
        Failure: `unavailable`, naming the file and the key or the variable, when the table does not fit.
    """
    table = config.plugins.get(plugin.name, {})
    where = f"{config.file or 'manydoor.toml'}, [plugins.{plugin.name}]"
    try:
        return _validate(plugin, expand_variables(table))
    except Failure as failure:
        problem = f"{where}: {conceal_variables(failure.message, table)}"
    except (Mismatch, ValidationError) as error:
        problem = f"{where}: {conceal_variables(describe(error), table)}"
    except Exception as error:  # The author's own validator, or a class that pydantic cannot fill.
        cause = conceal_variables(f"{type(error).__name__}: {error}", table)
        first_line = cause.partition("\n")[0].partition(". Set ")[0]
        problem = f"The settings of {plugin.name} cannot be made: {first_line}."
    raise Failure(problem, "unavailable")


def _validate(plugin: Plugin, table: dict[str, Any]) -> Any:
    adapter = adapter_for(plugin.settings) if plugin.settings else None
    if table.keys() - set(Switches._fields):
        schema: Schema = for_input(schema_of(adapter, "validation")) if adapter else {"type": "object"}
        schema["properties"] = schema.get("properties", {}) | {key: {} for key in Switches._fields}
        table = Conformer(schema)(table)
    if adapter is None:
        return None
    settings = {key: value for key, value in table.items() if key not in Switches._fields}
    return adapter.validate_python(settings)
