import asyncio
import os
import sys

import pytest

from ccloop.system.bytecode import forget_bytecode
from ccloop.system.git import Git
from tests.support.repo import SIGNAL


@pytest.mark.parametrize("name", ["lib/price.py", "test_price.py"])
def test_a_checkout_within_the_same_second_is_not_taken_for_the_last_one(repo, name):
    def tests_pass():
        os.utime(repo.root / name, (1, 1))
        return repo.run(sys.executable, "-m", "pytest", "-q").returncode == 0

    repo.write(".gitignore", "__pycache__/\n.pytest_cache/\n")
    repo.write("lib/__init__.py", "")
    repo.write("lib/price.py", "PRICE = 1\n")
    repo.write("test_price.py", "from lib.price import PRICE\ndef test_price():\n    assert PRICE == 1\n")
    repo.commit()
    repo.git("switch", "-qc", "broken")
    repo.write(name, repo.read(name).replace("1", "2"))
    repo.commit()
    repo.git("switch", "-q", "main")
    assert tests_pass()

    asyncio.run(forget_bytecode(Git(repo.root), "main", "broken"))
    repo.git("switch", "-q", "broken")
    assert not tests_pass()
    assert list(repo.root.glob("lib/__pycache__/__init__.*.pyc"))


def test_a_broken_change_does_not_land_on_the_last_tasks_bytecode(repo):
    repo.write(".gitignore", "__pycache__/\n")
    repo.write("price.py", "PRICE = 0\n")
    worker = f'echo "PRICE = ${{CCLOOP_TASK_ID#T}}" > price.py; {SIGNAL}'
    # The same time on every version is what a quick run gives, by chance.
    verify = "touch -t 200001010000 price.py && python -c 'import price; assert price.PRICE < 2'"
    repo.project("- [ ] T1 Raise the price\n- [ ] T2 Raise it too far\n", worker, verify=verify, review_cycles=1)
    repo.ccloop("start", "--foreground", expect=3)
    assert repo.landed() == ["T1"]
