"""A skill's folder may have a name that the lock cannot hold."""

import pytest

from manydoor_cli import agents


@pytest.mark.parametrize(
    ("setting", "folder", "installed"),
    [("skills", "skills/a:b", "project-a-b"), (".mine", ".mine", "project-mine")],
)
def test_it_is_installed_under_its_qualified_name(project, setting, folder, installed):
    project.configure(skills=f'["{setting}"]')
    project.skill(folder)
    own_name = folder.rpartition("/")[2]
    assert f"install .agents/skills/{installed}" in agents.install(project.gateway()).changes
    assert agents.install(project.gateway()).changes == []
    assert project.library().get(own_name).name == installed

    agents.disable(project.gateway(), own_name)
    assert installed not in [skill.name for skill in project.library().page().skills]
