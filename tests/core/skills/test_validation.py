import pytest

from manydoor.skills import findings

CALL = "manydoor tools call shop_search_orders"


@pytest.mark.parametrize(
    "body",
    [
        f"{CALL} --limit 5 --filter.status=open --dry-run --no-dry-run --dry_run --no-dry_run",
        f'uv run {CALL} --json \'{{"a": " --b"}}\' --format json | jq --raw-output',
        f"{CALL} --yes --output f --timeout 3",
        f"`{CALL}` and then `git log --oneline`",
        f"{CALL}  # not --this",
        "manydoor tools call NAME --anything, or manydoor tools call <tool>",
        "Run manydoor tools call shop_purge.",
        "[a](references/a%20b.md#top) [b](<references/a b.md> 'title')",
        "[c](references/) [d](#x) [e](./SKILL.md)",
        "[a](https://example.com/x) [b](mailto:a@example.com)\n[^1]: A footnote.",
        "`rows[0](x)`\n```\nrows[0](x)\n```",
        "Call `shop_search_orders`; the model has a `shop_id`.",
    ],
)
def test_sound_skills_pass(project, body):
    project.skill("skills/a", body=body)
    project.write("skills/a/references/a b.md", "[up](../SKILL.md) [root](references/a%20b.md)")
    assert findings(project.gateway()) == []


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        (f"{CALL} --limt 5", "shop_search_orders has no flag --limt. Did you mean --limit?"),
        (f"{CALL} \\\r\n  --filter.state open", "has no flag --filter.state"),
        (f"{CALL} --no-limit", "has no flag --no-limit"),
        ("manydoor --format json tools call shop_search_order", "Did you mean shop_search_orders?"),
        ("manydoor tools inspect gone_tool", "no tool called gone_tool"),
        ("Call `shop_serch_orders` now.", "no tool called shop_serch_orders"),
        ("Call `shop_refund(id)`.", "no tool called shop_refund"),
        ("![a](missing.png)", "dead link: the skill has no file missing.png"),
        ("[ref]: ../../shop.py", "dead link"),
    ],
)
def test_findings_name_file_line_and_mend(project, body, finding):
    project.skill("skills/a", body=f"Intro.\n{body}")
    [found] = findings(project.gateway())
    assert found.startswith("skills/a/SKILL.md:6: ")
    assert finding in found


def test_format_and_descriptions_are_checked(project):
    project.skill("skills/a", "Helps with PDFs.")
    project.skill("skills/b", "Use when: stuck")
    project.write("skills/c/SKILL.md", "No header.")
    project.write("skills/d/skill.md", "")
    found = findings(project.gateway())
    assert "save it as a file called SKILL.md" in found[0]
    assert [finding.partition(": ")[0] for finding in found[1:]] == [
        "skills/a/SKILL.md:3",
        "skills/b/SKILL.md:3",
        "skills/c/SKILL.md:1",
    ]
    assert findings(project.gateway(), ["a"]) == [found[1]]
