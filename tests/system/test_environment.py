"""Real virtualenvs with real editable installs: Python in a worktree imports the worktree's code."""

import shutil
import subprocess
import sys

import pytest

from ccloop.system.environment import worktree_environment
from tests.support.repo import SIGNAL
from tests.support.wheels import make_venv, pip, succeed

SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
HATCHLING = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
# Name -> the package's folder, the manifest's own part, and pip's options.
INSTALLS = {
    "setuptools-src-pth": ("src/shop", SETUPTOOLS, ()),
    "setuptools-flat-finder": ("shop", SETUPTOOLS + '[tool.setuptools]\npackages = ["shop"]\n', ()),
    "setuptools-strict-links": ("src/shop", SETUPTOOLS, ("--config-settings", "editable_mode=strict")),
    "hatchling-src-pth": ("src/shop", HATCHLING, ()),
    "hatchling-flat-pth": ("shop", HATCHLING, ()),
    "hatchling-exact-finder": ("src/shop", HATCHLING + "[tool.hatch.build]\ndev-mode-exact = true\n", ()),
}


def write_package(repo, folder, manifest):
    repo.write("pyproject.toml", f'{manifest}[project]\nname = "shop"\nversion = "1"\n')
    repo.write(f"{folder}/__init__.py", "PRICE = 1\n")
    repo.write(f"{folder}/old.py", "")
    repo.write(".gitignore", ".venv/\n.worktrees/\nbuild/\n*.egg-info/\n__pycache__/\n")
    repo.commit()


def add_worktree(repo, name):
    path = repo.root / ".worktrees" / name
    repo.git("worktree", "add", "-q", "--detach", str(path))
    return path


def run_in(repo, worktree, python, code, root=None):
    # Not from the worktree, which Python would put on its path by itself.
    env = worktree_environment(root or repo.root, worktree, repo.env)
    return subprocess.run([python, "-c", code], env=env, cwd=repo.outside, capture_output=True, text=True)


def output(*args, **options):
    result = run_in(*args, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


@pytest.mark.parametrize("install", INSTALLS)
def test_an_editable_install_gives_the_worktrees_code(repo, install):
    folder, manifest, options = INSTALLS[install]
    write_package(repo, folder, manifest)
    python = make_venv(repo, repo.root / ".venv")
    pip(repo, python, "install", *options, "-e", ".")
    next(repo.root.glob(".venv/lib/*/site-packages")).joinpath("library.py").write_text("")
    worktree = add_worktree(repo, "ccloop-1")
    (worktree / folder / "__init__.py").write_text("PRICE = 2\n")
    (worktree / folder / "new.py").write_text("")
    (worktree / folder / "old.py").unlink()

    assert succeed(repo, python, "-c", "import shop.old; print(shop.PRICE)", cwd=repo.outside) == "1\n"
    assert output(repo, worktree, python, "import library, shop.new; print(shop.PRICE)") == "2"
    assert "No module named 'shop.old'" in run_in(repo, worktree, python, "import shop.old").stderr
    shutil.rmtree(worktree / folder)
    assert run_in(repo, worktree, python, "import shop").returncode == 1


def test_an_install_that_points_at_another_worktree(repo):
    write_package(repo, "src/shop", HATCHLING)
    other, worktree = add_worktree(repo, "ccloop-1"), add_worktree(repo, "ccloop-verify-1")
    python = make_venv(repo, repo.outside / "venv", "newest")
    pip(repo, python, "install", "-e", other)
    assert output(repo, worktree, python, "import shop; print(shop.__path__[0])") == str(worktree / "src/shop")


@pytest.mark.parametrize("folder", ["src/shop", "shop"])
def test_an_installed_copy_of_the_main_checkout_gives_way_but_not_one_of_the_worktree(repo, folder):
    repo.root = repo.root.rename(repo.root.with_name("my repo"))
    write_package(repo, folder, HATCHLING)
    python, worktree = make_venv(repo, repo.root / ".venv"), add_worktree(repo, "ccloop-1")
    pip(repo, python, "install", ".")
    assert output(repo, worktree, python, "import shop; print(shop.__path__[0])") == str(worktree / folder)
    pip(repo, python, "install", worktree)
    assert "site-packages" in output(repo, worktree, python, "import shop; print(shop.__path__[0])")


def test_the_users_pythonpath_is_aimed_too_even_through_a_link(repo):
    write_package(repo, "src/shop", "")
    worktree = add_worktree(repo, "ccloop-1")
    (repo.outside / "link").symlink_to(repo.root)
    neighbour = f"{repo.root}-other"
    repo.env["PYTHONPATH"] = f"{repo.outside}/link/src:{neighbour}"
    assert output(repo, worktree, sys.executable, "import sys; print(*sys.path[1:3])") == f"{worktree}/src {neighbour}"


def test_a_virtualenv_that_is_the_checkout_itself_is_left_alone(repo):
    repo.commit()
    python = make_venv(repo, repo.root)
    next(repo.root.glob("lib/*/site-packages")).joinpath("library.py").write_text("")
    assert output(repo, add_worktree(repo, "ccloop-1"), python, "import library; print('found')") == "found"


def test_the_shadowed_sitecustomize_runs_and_is_the_worktrees(repo):
    repo.write("hooks/sitecustomize.py", "print('main')\n")
    repo.commit()
    worktree = add_worktree(repo, "ccloop-1")
    (worktree / "hooks/sitecustomize.py").write_text("print('worktree')\nMARK = 'its own'\n")
    repo.env["PYTHONPATH"] = str(repo.root / "hooks")
    code = "import sitecustomize; print(sitecustomize.MARK)"
    assert output(repo, worktree, sys.executable, code) == "worktree\nits own"


def test_the_environment_is_the_same_however_often_it_is_applied(repo):
    once = worktree_environment(repo.root, repo.outside, {"PYTHONPATH": "a:b", "KEY": "kept"})
    assert worktree_environment(repo.root, repo.outside, once) == once
    assert once["KEY"] == "kept" and once["PYTHONPATH"].endswith(":a:b")


@pytest.mark.parametrize("active", [True, False], ids=["active", "guessed"])
def test_verify_judges_the_tasks_code_and_not_the_main_checkouts(repo, active):
    repo.write("tests/test_shop.py", "import shop\n\ndef test_price():\n    assert shop.PRICE == 1\n")
    write_package(repo, "src/shop", SETUPTOOLS)
    python = make_venv(repo, repo.root / ".venv")
    pip(repo, python, "install", "--no-compile", "pytest", "-e", ".")
    if active:
        repo.env |= {"VIRTUAL_ENV": str(repo.root / ".venv"), "PATH": f"{python.parent}:{repo.env['PATH']}"}
    # The first passes only on the main checkout's code, and the second only on its own.
    worker = f"""
        case $CCLOOP_TASK_ID in
        T1) echo 'PRICE = 20' > src/shop/__init__.py ;;
        T2) echo 'TAX = 3' > src/shop/tax.py; echo 'import shop.tax' > tests/test_tax.py ;;
        esac
        {SIGNAL}
    """
    todo = "- [ ] T1 Break the price\n- [ ] T2 Add tax\n"
    repo.project(todo, worker, verify="pytest -q" if active else None, review_cycles=1)
    repo.ccloop("start", "--foreground", expect=3)
    assert repo.landed() == ["T2"]
    assert repo.read("docs/todo.md") == "- [ ] T1 Break the price\n- [x] T2 Add tax\n"
