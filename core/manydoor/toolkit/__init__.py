"""Parts for plugins whose reader is a coding agent: short pages, typed times and the project's files."""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily as export_lazily

if TYPE_CHECKING:
    # isort: off
    # Replies and arguments
    from manydoor.toolkit._paging import fit_page as fit_page
    from manydoor.toolkit._paging import json_size as json_size
    from manydoor.toolkit._paging import PAGE_BYTES as PAGE_BYTES
    from manydoor.toolkit._echoes import without_echoes as without_echoes
    from manydoor.toolkit._times import parse_time as parse_time
    from manydoor._model.errors import suggest as suggest

    # The project and its files
    from manydoor.toolkit._interpreter import project_python as project_python
    from manydoor.toolkit._interpreter import repository_folders as repository_folders
    from manydoor.toolkit._installation import installation as installation
    from manydoor._model.folders import data_dir as data_dir
    from manydoor._model.ownership import give_to_owner as give_to_owner
    from manydoor._model.ownership import access_problem as access_problem
    from manydoor._model.folders import cache_dir as cache_dir
    from manydoor._model.files import replace_file as replace_file
    from manydoor._model.variables import expand_variables as expand_variables
    from manydoor._model.variables import conceal_variables as conceal_variables
    from manydoor._model.variables import variables_in as variables_in
    from manydoor._model.variables import secrets_in as secrets_in
    from manydoor._model.config_tables import read_table as read_table
    from manydoor._model.patterns import matches as matches
    from manydoor.toolkit._entry_points import entry_point_targets as entry_point_targets

    # The warm process
    from manydoor._model.warmth import is_warm_process as is_warm_process
    from manydoor._model.warmth import VOLATILE_VARIABLES as VOLATILE_VARIABLES

export_lazily(__name__)
