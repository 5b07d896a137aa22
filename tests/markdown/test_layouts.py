import os
import shutil

import pytest

from stretto_script.testing import call, told


def first_request(scratch, task="Do the work"):
    scratch.model.script("Done.")
    assert scratch.run(task, agent="architect").outcome == "completed"
    return scratch.model.requests[-1]


def names(scratch):
    return {one.name for one in scratch.project().catalog.microagents() if one.source.startswith(str(scratch.root))}


@pytest.mark.parametrize(
    "path",
    [
        *(".stretto/microagents/a/b.md", ".takt/microagents/a.md", "~/.stretto/microagents/a.md"),
        *(".openhands/microagents/a.MD", ".openhands/skills/a.md", "~/.openhands/microagents/a.md"),
        *(".openhands_instructions", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/a.md"),
        *(".cursorrules", ".cursor/rules/a.mdc", "~/.takt/microagents/a.md"),
    ],
)  # fmt: skip
def test_instructions_in_every_layout_are_in_the_system_prompt(scratch, path):
    scratch.write(path, "Keep it tidy.")
    assert first_request(scratch).system.count("Keep it tidy.") == 1


def test_names_and_what_is_no_definition(scratch):
    for name in ("team/db.md", "README.md", "team/readme.md", "._db.md", "notes.txt", ".old/x.md"):
        scratch.write(f".stretto/microagents/{name}", "Text")
    scratch.write(".stretto/microagents/x.md", "---\nname: Own name\n---\nText")
    assert names(scratch) == {"team/db", "Own name"}


def test_repo_md_is_first_and_a_projects_instructions_never_shadow_each_other(scratch):
    scratch.write(".stretto/microagents/a.md", "TEXT-1")
    scratch.write(".openhands/microagents/a.md", "TEXT-2")
    scratch.write(".openhands/microagents/repo.md", "TEXT-0")
    scratch.write("~/.openhands/microagents/repo.md", "TEXT-user")
    system = first_request(scratch).system
    assert system.index("TEXT-0") < system.index("TEXT-1") < system.index("TEXT-2") and "TEXT-user" not in system


def test_a_broken_file_is_named_and_the_rest_load(scratch, capsys):
    scratch.write(".openhands/microagents/bad.md", b"\xff\xfe")
    scratch.write(".openhands/microagents/odd.md", "---\ntype: unheard-of\n---\nText")
    assert names(scratch) == {"odd"} and "bad.md: not UTF-8" in capsys.readouterr().err


def test_links_out_of_the_project_are_not_read_and_loops_end(scratch, capsys):
    private = scratch.write("~/notes/private.md", "PRIVATE")
    folder = scratch.write(".stretto/microagents/own.md", "Text").parent
    (scratch.root / "AGENTS.md").symlink_to(private)
    (folder / "notes").symlink_to(private.parent)
    (folder / "again").symlink_to(folder)
    assert names(scratch) == {"own"}
    assert capsys.readouterr().err.count("outside the project") == 2


@pytest.mark.parametrize("private", [".env.local", ".git/config", "prod.env", "keys/id_rsa", "tls.pem"])
def test_a_link_to_the_checkouts_credentials_is_not_read(scratch, capsys, private):
    scratch.git("init", "-q")
    (scratch.root / "AGENTS.md").symlink_to(scratch.write(private, "-----BEGIN PRIVATE KEY-----"))
    assert not names(scratch) and "may hold credentials" in capsys.readouterr().err


def test_a_link_to_an_npmrc_with_a_password_is_not_read(scratch):
    (scratch.root / "AGENTS.md").symlink_to(scratch.write(".npmrc", "registry=https://me:password@npm.example/"))
    assert not names(scratch)


def test_cursors_kinds_of_rule(scratch):
    for name, globs, always in [("always", "*.c", "true"), ("attached", "*.c", "false"), ("asked", "", "false")]:
        head = f"description: About {name}\nglobs: {globs}\nalwaysApply: {always}"
        scratch.write(f".cursor/rules/{name}.mdc", f"---\n{head}\n---\nTEXT-{name}")
    scratch.write("a.c", "int a;")
    read, asked = scratch.use(call("Read", file_path="a.c"), call("Skill", name="asked"), tools=["Read"])
    system = scratch.model.requests[0].system
    assert "TEXT-always" in system and system.count("TEXT-") == 1
    assert "TEXT-attached" in read.text and asked.text == "TEXT-asked"


@pytest.mark.parametrize("in_git", [True, False])
def test_nested_instructions_come_with_their_folder_and_ignored_ones_never(scratch, in_git):
    scratch.write(".gitignore", "build/\n")
    for folder in ("app/[id]", "app", "build", "node_modules/x"):
        scratch.write(f"{folder}/AGENTS.md", f"TEXT-{folder}.")
    scratch.write("app/[id]/page.c", "int a;")
    scratch.write("lib/app/b.c", "int b;")
    if in_git:
        scratch.git("init", "-q")
    assert names(scratch) == {"app/AGENTS.md", "app/[id]/AGENTS.md"}
    reads = (call("Read", file_path=path) for path in ("lib/app/b.c", "app/[id]/page.c"))
    elsewhere, inside = scratch.use(*reads, **({"in_place": True} if in_git else {}))
    assert "TEXT-" not in elsewhere.text + scratch.model.requests[0].system
    assert inside.text.index("TEXT-app.") < inside.text.index("TEXT-app/[id].")


@pytest.mark.parametrize(
    "key", ["triggers: a", "globs: a", "paths: a", "contains: a", "inputs: []", "requires: {a: 1}"]
)
def test_without_the_triggers_plugin_nothing_becomes_always_on(scratch, monkeypatch, key):
    monkeypatch.setenv("STRETTO_DISABLE", "triggers")
    scratch.write(".stretto/microagents/a.md", f"---\n{key}\n---\nTEXT-a")
    assert "TEXT-a" not in told(first_request(scratch, "a /a"))


def test_mcp_tools_are_kept_as_written(scratch):
    scratch.write(".stretto/microagents/a.md", "---\nmcp_tools:\n  stdio_servers: [{name: t, command: t}]\n---\n")
    (found,) = (one for one in scratch.project().catalog.microagents() if one.name == "a")
    assert found.always and found.keys == {"mcp_tools": {"stdio_servers": [{"name": "t", "command": "t"}]}}


def test_microagents_are_frozen_when_a_run_starts(scratch):
    scratch.write(".stretto/microagents/a.md", "---\ntriggers: [kafka]\n---\nTEXT-first")
    scratch.model.script("Which queue?\n[CODER:BLOCKED]", "Done.")
    assert scratch.run(agent="architect").outcome == "paused"
    shutil.rmtree(scratch.root / ".stretto")
    assert scratch.resume("Use Kafka").outcome == "completed"
    assert "TEXT-first" in scratch.model.requests[-1].messages[-1].text


SKILL = "---\nname: pdf\ndescription: Fills in: forms\n---\nTEXT-skill"


def test_with_no_skill_there_is_no_tool_for_them(scratch):
    assert "Skill" not in {spec.name for spec in first_request(scratch).tools}


@pytest.mark.parametrize(
    "folder", [".agents/skills", ".claude/skills", ".openhands/skills", "~/.claude/skills", "~/.stretto/skills"]
)
def test_a_skill_is_listed_then_read_with_its_files(scratch, folder):
    scratch.write(f"{folder}/pdf/SKILL.md", SKILL)
    scratch.write(f"{folder}/pdf/references/fields.md", "TEXT-fields")
    body, file = scratch.use(call("Skill", name="pdf"), call("Skill", name="pdf", file="references/fields.md"))
    first = scratch.model.requests[0]
    assert "- pdf: Fills in: forms" in first.tools[-1].description and "TEXT-" not in told(first)
    assert "TEXT-skill" in body.text and "references/fields.md" in body.text and file.text == "TEXT-fields"


def test_the_skill_tool_reads_nothing_but_a_skills_own_files(scratch):
    folder = scratch.write("~/.claude/skills/pdf/SKILL.md", SKILL).parent
    private = scratch.write("~/.claude/skills/private.txt", "PRIVATE")
    (folder / ".env").write_text("PRIVATE")
    (folder / "link").symlink_to(private)
    os.mkfifo(folder / "pipe")
    files = ("../private.txt", str(private), "link", ".env", "pipe", "absent")
    results = scratch.use(*(call("Skill", name="pdf", file=file) for file in files), call("Skill", name="pfd"))
    assert all(result.is_error and "PRIVATE" not in result.text for result in results)
    assert "Did you mean 'pdf'" in results[-1].text


@pytest.mark.parametrize("replaced_by_a_link", [False, True])
def test_without_the_checkouts_files_a_skill_reads_the_workspaces(scratch, replaced_by_a_link):
    scratch.write(".agents/skills/pdf/SKILL.md", SKILL)
    scratch.write(".agents/skills/pdf/fields.md", "TEXT-fields")
    scratch.commit()
    scratch.model.script("Which form?\n[X:BLOCKED]", call("Skill", name="pdf", file="fields.md"), "Done.")
    assert scratch.run(agent="architect").outcome == "paused"
    shutil.rmtree(scratch.root / ".agents")
    if replaced_by_a_link:
        (copy,) = scratch.home.glob(".stretto/**/.agents/skills/pdf")
        shutil.rmtree(copy)
        copy.symlink_to(scratch.write("~/notes/fields.md", "PRIVATE").parent)
    assert scratch.resume("That one").outcome == "completed"
    result = scratch.model.requests[-1].messages[-1]
    assert (result.is_error and "PRIVATE" not in result.text) if replaced_by_a_link else result.text == "TEXT-fields"


def test_a_long_skill_is_read_in_pieces(scratch):
    scratch.write(".agents/skills/long/SKILL.md", "a" * 30_000 + "THE END")
    first, second = scratch.use(call("Skill", name="long"), call("Skill", name="long", offset=30_000))
    assert "offset=30000" in first.text and second.text == "THE END"


def test_skills_with_triggers_foreign_keys_or_only_for_people(scratch, capsys):
    heads = {"uv": "triggers: [uv]", "odd": "triggers: {a: b}", "deploy": "disable-model-invocation: true"}
    for name, head in heads.items():
        scratch.write(f".claude/skills/{name}/SKILL.md", f"---\n{head}\n---\nTEXT-{name}")
    request = first_request(scratch, "Add uv, then /deploy")
    assert {name for name in heads if f"TEXT-{name}" in told(request)} == {"uv", "deploy"}
    assert {name for name in heads if f"- {name}:" in request.tools[-1].description} == {"uv", "odd"}
    assert "odd/SKILL.md:2: triggers" in capsys.readouterr().err


def test_what_a_skill_requires_to_run_does_not_hide_it(scratch, capsys):
    scratch.write(".claude/skills/csv/SKILL.md", "---\nrequires: {python: '>=3.9'}\n---\nText")
    assert names(scratch) == {"csv"} and not capsys.readouterr().err


@pytest.mark.parametrize("head", ["globs: '*.ts'\nalwaysApply: false", "alwaysApply: false", "triggers: {a: b}"])
def test_frontmatter_never_switches_off_a_repositorys_instructions(scratch, head):
    scratch.write("CLAUDE.md", f"---\n{head}\n---\nKeep it tidy.")
    assert "Keep it tidy." in first_request(scratch).system
