"""The `env` plugin. Each tool imports what it needs, so that it does not pay for the others."""

from typing import Annotated

from pydantic import BaseModel, Field

from manydoor import Context, Failure, Plugin
from manydoor_env.reports import Dotenv, Info, Packages


class Settings(BaseModel):
    """The `[plugins.env]` table."""

    python: str | None = None
    """The project's interpreter or environment folder, or a command on PATH."""


plugin = Plugin(
    "env",
    development=True,
    instructions="Use when an import fails or a version seems wrong: `manydoor tools call env_packages`. "
    "For a setting that seems to be ignored, `manydoor tools call env_dotenv` checks .env keys without "
    "showing their values. env_info names the interpreter.",
    skills="skills",
    settings=Settings,
)


@plugin.tool(read_only=True)
def info(ctx: Context, settings: Settings) -> Info:
    """Show the project's Python interpreter, virtual environment and platform."""
    from manydoor_env.declared import Declarations
    from manydoor_env.interpreter import project_interpreter
    from manydoor_env.packages import allows

    python = project_interpreter(ctx.root, settings.python)
    markers = python.markers
    version = markers["python_full_version"]
    required = None
    problems = []
    try:
        required = Declarations(ctx.root).python
    except Failure as failure:  # The interpreter is worth knowing all the same.
        problems.append(failure.message)
    if required and allows(required, version) is False:
        problems.append(f"The project requires Python {required}, but this is {version}.")
    return Info(
        problems=problems,
        python=python.executable,
        chosen_because=python.reason,
        version=version,
        implementation=markers["platform_python_implementation"],
        requires_python=required,
        virtual_environment=python.prefix,
        platform="{platform_system} {platform_release} {platform_machine}".format_map(markers),
        project=str(ctx.root),
    )


@plugin.tool(read_only=True)
def packages(ctx: Context, settings: Settings, name: str | None = None) -> Packages:
    """Check installed packages against the project's requirements: missing, wrong version, editable.

    Args:
        name: List the installed packages with this in their name, declared or not. "" lists all.
    """
    from manydoor_env.declared import Declarations
    from manydoor_env.interpreter import project_interpreter
    from manydoor_env.packages import compare

    return compare(Declarations(ctx.root), project_interpreter(ctx.root, settings.python), name)


@plugin.tool(read_only=True)
def dotenv(ctx: Context, mode: Annotated[str, Field(pattern=r"^[\w-]+$")] | None = None) -> Dotenv:
    """List which .env keys are missing against .env.example, empty, shadowed or set. Never shows values.

    Args:
        mode: Also read .env.MODE and .env.MODE.local, as for "production".
    """
    from manydoor_env.variables import check

    return check(ctx.root, mode)
