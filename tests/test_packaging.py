"""ccloop as users get it: installed far from this checkout, with nothing but its declared dependencies."""

import shutil
import subprocess
import zipfile

from tests.support.wheels import copy_checkout, forget_this_install, make_venv, pip, succeed


def demo_passes(repo, python):
    shown = succeed(repo, python.with_name("ccloop"), "demo", cwd=repo.home)
    assert shown.count("- [x] T") == 3
    (repo.root,) = repo.outside.glob("ccloop-demo-*")
    assert repo.landed() == ["T1", "T2", "T3"]
    assert str(python.parent.parent) in repo.read("ccloop.toml")


def test_from_a_built_wheel(repo):
    forget_this_install(repo)
    source, python = copy_checkout(repo), make_venv(repo, repo.outside / "venv", "oldest")
    pip(repo, python, "wheel", "--no-deps", "-w", repo.outside, source)
    (wheel,) = repo.outside.glob("ccloop-*.whl")
    files = subprocess.check_output(["git", "ls-files", "ccloop"], cwd=source, text=True).splitlines()
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == set(files)
    shutil.rmtree(source)
    pip(repo, python, "install", wheel)
    demo_passes(repo, python)


def test_from_a_git_url(repo):
    forget_this_install(repo)
    source, python = copy_checkout(repo), make_venv(repo, repo.outside / "venv", "newest")
    pip(repo, python, "install", f"git+{source.as_uri()}")
    shutil.rmtree(source)
    demo_passes(repo, python)
