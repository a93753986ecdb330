"""Carrying a change from one commit onto another, without touching any checkout."""

from dataclasses import dataclass

from ccloop.system.git import Git, GitError


@dataclass(frozen=True)
class Version:
    """A state of the code. Two with the same `tree` differ at most in the todo file.

    For a commit that ccloop has just landed, `tree` is the one that was verified, from before the tick.
    """

    commit: str
    tree: str


@dataclass(frozen=True)
class Carried:
    # With conflict markers in the files that `conflicts` names.
    tree: str
    conflicts: tuple[str, ...] = ()


async def version_of(git: Git, revision: str) -> Version:
    return Version(*(await git("rev-parse", f"{revision}^{{commit}}", f"{revision}^{{tree}}")).split())


async def carry(git: Git, base: str, head: str, onto: str) -> Carried:
    """The tree of `onto` with the change from the commit `base` to `head` applied, and nothing else."""
    # Before git 2.40, merge-tree finds the merge base by itself, so both sides are made children of `base`.
    ours = await git.commit_tree(f"{onto}^{{tree}}", base, "the branch")
    theirs = await git.commit_tree(f"{head}^{{tree}}", base, "the task")
    output = await git.attempt("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", ours, theirs)
    tree, *conflicts = output.stdout.rstrip("\0").split("\0")
    if output.status not in (0, 1) or not tree:
        raise GitError(f"`git merge-tree` failed: {output.stderr.strip()}")
    return Carried(tree, tuple(conflicts or ([] if output.ok else ["(a folder that was renamed)"])))


async def stack(git: Git, base: Version, head: Version, onto: Version) -> tuple[Version | None, tuple[str, ...]]:
    """`carry`, as a commit on top of `onto`; or None, and the paths that conflict."""
    if onto.tree == base.tree:
        return head, ()
    carried = await carry(git, base.commit, head.commit, onto.commit)
    if carried.conflicts:
        return None, carried.conflicts
    return Version(await git.commit_tree(carried.tree, onto.commit, "Merged for checking"), carried.tree), ()
