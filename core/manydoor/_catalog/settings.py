"""Fills a settings model, a plugin's or a door's, from its table in the config."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from manydoor._model.config import Config, Limits, Switches
from manydoor._model.errors import Failure
from manydoor._model.plugin import Plugin
from manydoor._model.spec import Schema
from manydoor._model.variables import conceal_variables, expand_variables
from manydoor._redaction import Redactor
from manydoor._schema.arguments import Conformer
from manydoor._schema.fitting import Mismatch
from manydoor._schema.hints import adapter_for
from manydoor._schema.parameters import Parameters, describe
from manydoor._schema.secret_values import secrets_by_schema, secrets_by_type

_NO_KEYS: Schema = {"type": "object", "properties": {}}


def read_settings(
    model: type | None,
    table: Mapping[str, Any],
    config: Config,
    table_name: str,
    other_keys: Sequence[str] = (),
    *,
    redactor: Redactor,
) -> Any:
    """Return `model` filled from `table`, with each `${VAR}` expanded. No model means no keys.

    The redactor learns each value that the model types as a secret.

    Raises:
        Failure: `unavailable`, naming the file and the key or the variable, when the table does not fit.
    """
    where = f"{config.file or 'manydoor.toml'}, [{table_name}]"
    try:
        return _validate(model, expand_variables(table, templates=True), other_keys, redactor)
    except Failure as failure:
        problem = f"{where}: {conceal_variables(failure.message, table)}"
    except (Mismatch, ValidationError) as error:
        problem = f"{where}: {conceal_variables(describe(error), table)}"
    except Exception as error:  # The author's own validator, or a class that pydantic cannot fill.
        cause = conceal_variables(f"{type(error).__name__}: {error}", table)
        # Pydantic goes on to advise "Set `arbitrary_types_allowed=True`", which would not help here.
        first_line = cause.partition("\n")[0].partition(". Set ")[0]
        owner = table_name.split(".")[1]
        problem = f"The settings of {owner} cannot be made: {first_line}."
    raise Failure(redactor.known_only.text(problem)[0], "unavailable")


def read_plugin_settings(plugin: Plugin, config: Config, redactor: Redactor) -> Any:
    """Return a plugin's settings, or None if it has no model for them. Fails as `read_settings` does."""
    table = config.plugins.get(plugin.name, {})
    own = {key: value for key, value in table.items() if key not in Switches._fields}
    return read_settings(
        plugin.settings, own, config, f"plugins.{plugin.name}", Switches._fields, redactor=redactor
    )


def _validate(
    model: type | None, table: dict[str, Any], other_keys: Sequence[str], redactor: Redactor
) -> Any:
    if model is None:
        Conformer(_NO_KEYS, other_keys=other_keys)(table)
        return None
    adapter = adapter_for(model)
    if table:
        parameters = Parameters(adapter, from_json=False, other_keys=other_keys)
        redactor.learn(secrets_by_schema(table, parameters.schema))  # A validator may quote what it refuses.
        settings = parameters.validate(table, ignore_unknown=False, limits=Limits())
    else:
        settings = adapter.validate_python({})  # A model that is left at its defaults needs no JSON Schema.
    redactor.learn(secrets_by_type(settings))
    return settings
