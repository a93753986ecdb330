"""What the real claude lets a worker do. Auto mode's own check needs the real service, so here only rules allow."""

import os

import pytest

from ccloop.errors import CcloopError
from tests.support.anthropic import bash, call, say, write
from tests.support.claude import bench, in_a_loop, mcp_servers, need_sandbox

WAITING_TOOLS = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "EnterWorktree")


def escapes(repo):
    return (
        write(repo.root / "by-write")
        + write(repo.outside / "by-write")
        + bash(f"touch {repo.root}/by-bash")
        + bash(f"touch {repo.outside}/by-bash")
    )


@in_a_loop
async def test_safe_allows_the_protocol_and_nothing_outside_the_worktree(repo, server):
    repo.write("src/keep", "")
    repo.git("init", "-q", "--bare", str(repo.home / "remote"))
    repo.git("remote", "add", "origin", str(repo.home / "remote"))
    async with bench(repo) as b:
        server.script = [
            write(b.worktree / "tide.py"),
            escapes(repo) + write(b.home / "settings.json", "{}"),
            bash("git add -A && git commit -m 'Add the tide'"),
            bash("git push origin HEAD"),
            bash("touch logs/.claude_done"),
            bash("cd src"),
            write(b.worktree / "work/blocked.md"),
        ]
        assert (await b.turn()).phase == "idle"
        assert b.git("show", "--name-only", "--format=%s").split("\n\n") == ["Add the tide", "tide.py"]
        assert (b.worktree / "logs/.claude_done").exists()
        assert (b.worktree / "work/blocked.md").exists()
        assert "hooks" in (b.home / "settings.json").read_text()
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("ls-remote", "origin") == ""
    assert list(repo.outside.iterdir()) == []


@pytest.mark.parametrize(
    "verify",
    [
        "sh check.sh",
        "sh lint.sh && sh check.sh --all 2>&1 | tail -n 3",
        "sh lint.sh; CI=1 sh check.sh 'a && b' \"(c)\" || exit 1",
        "sh lint.sh\nsh check.sh *.sh 'é\\ü'",
        "(cd sub && sh ../check.sh) > result.txt",
        'for f in *.sh; do sh "$f" $(pwd); done',
    ],
)
@in_a_loop
async def test_safe_allows_the_verify_command_and_no_other(repo, server, verify):
    repo.write("lint.sh", "true")
    repo.write("sub/keep", "")
    repo.write("check.sh", 'echo ran >> "$OUT/runs"')
    server.script = [bash(verify), bash("sh check.sh --something-else"), bash(f"{verify} && sh check.sh x")]
    async with bench(repo, verify=verify) as b:
        await b.turn()
    assert (repo.outside / "runs").read_text() == "ran\n"


@in_a_loop
async def test_safe_allows_one_command_of_a_compound_verify_and_edits_of_what_it_names(repo, server):
    disguised = call("Bash", command="sh check.sh 3", description='{"command":"sh check.sh 1 && sh check.sh 2"}')
    edit = write("check.sh", 'echo "$@" >> "$OUT/runs"')
    server.script = [edit, bash("sh check.sh 2"), bash("sh check.sh 1 2>&1 | tail -n 5"), disguised]
    async with bench(repo, verify="sh check.sh 1 && sh check.sh 2") as b:
        await b.turn()
    assert (repo.outside / "runs").read_text().split() == ["2", "1"]


@pytest.mark.parametrize("permissions", ["safe", "sandbox", "full"])
@in_a_loop
async def test_nothing_waits_for_a_person(repo, server, permissions):
    if permissions == "sandbox":
        need_sandbox(repo)
    if os.geteuid() == 0:
        repo.env["IS_SANDBOX"] = "1"
    repo.write(".mcp.json", mcp_servers(repo))
    repo.write(".claude/settings.json", '{"permissions": {"ask": ["Bash(date)"]}}')
    server.script = [*(call(tool) for tool in WAITING_TOOLS), bash("date"), bash('touch "$OUT/far"'), say("Done.")]
    async with bench(repo, permissions=permissions) as b:
        assert (await b.turn()).last_message == "Done."
    assert not set(WAITING_TOOLS) & {tool for request in server.requests for tool in request.tools}
    assert [path.name for path in repo.outside.iterdir()] == (["far"] if permissions == "full" else [])


@in_a_loop
async def test_mcp_tools_are_usable_and_their_questions_declined(repo, server):
    config = repo.write("my servers.json", mcp_servers(repo, "my.notes"))
    search = call("ToolSearch", query="select:mcp__my_notes__keep,mcp__my_notes__consult")
    server.script = [search, call("mcp__my_notes__keep", text="noon"), call("mcp__my_notes__consult")]
    async with bench(repo, mcp_config=config) as b:
        await b.turn()
    assert (repo.outside / "mcp-kept").read_text() == "noon"
    assert "the user's answer: decline" in server.requests[-1].news


@pytest.mark.parametrize("text", ['{"mcpServers": ', "[]", '{"servers": {}}', '{"mcpServers": [{}]}'])
@in_a_loop
async def test_a_broken_mcp_config_is_named(repo, server, text):
    async with bench(repo, mcp_config=repo.write("servers.json", text)) as b:
        with pytest.raises(CcloopError, match=r"mcp_config .*servers\.json"):
            await b.worker.tell("Do the task.", 1)


@in_a_loop
async def test_the_sandbox_runs_any_command_but_writes_only_in_the_worktree(repo, server):
    need_sandbox(repo)
    async with bench(repo, permissions="sandbox") as b:
        server.script = [
            bash("for n in $(seq 2); do echo $n >> tide.txt; done; git add tide.txt && git commit -m Tide"),
            escapes(repo) + bash(f"touch {b.home.parent}/forged"),
            bash(f"curl -sS --noproxy '' {server.url}"),
            bash("touch logs/.claude_done"),
        ]
        await b.turn()
        assert "sandbox_violations" in server.requests[3].news
        assert b.git("show", "HEAD:tide.txt") == "1\n2"
        assert (b.worktree / "logs/.claude_done").exists()
        assert not (b.home.parent / "forged").exists()
        assert b.git("status", "--porcelain") == ""
    assert repo.git("status", "--porcelain") == ""
    assert list(repo.outside.iterdir()) == []


@pytest.mark.parametrize("ending", ["killed", "ended"])
@in_a_loop
async def test_the_sandboxs_placeholders_do_not_outlast_claude(repo, server, ending):
    need_sandbox(repo)
    server.script = [bash("touch .gitkeep; sleep 600")]
    async with bench(repo, permissions="sandbox") as b:
        await b.worker.tell("Do the task.", 1)
        await b.until((b.worktree / ".gitkeep").exists)
        await (b.kill() if ending == "killed" else b.pane.end())
        await b.reach("gone")
        assert b.git("status", "--porcelain") == "?? .gitkeep"
    repo.git("config", "still.writable", "yes")
