import pytest

from ccloop.config import ReviewSettings
from ccloop.review.depth import assess
from ccloop.review.secrets import ALLOW_MARKER

CART = '''def total(items):
    """The price of all items."""
    return sum(item.price for item in items)
'''
TEST = """from shop.cart import total


def test_total():
    assert total([]) == 0
    assert total([Item(3)]) == 3
"""
BUTTON = "export function Button({ label }) {\n  return <button>{label}</button>;\n}\n"
SPEC = "it('shows its label', () => {\n  expect(render()).toContain('Buy');\n});\n"
STEPS = [f"    report.add_section(section_{number})\n" for number in range(40)]
PROJECT = {
    "README.md": "# Shop\n\nSells things.\n",
    "AGENTS.md": "Be brief.\n",
    "package.json": '{"dependencies": {}}\n',
    "shop/cart.py": CART,
    "shop/report.py": "def _build():\n" + "".join(STEPS),
    "shop/views.py": "@login_required\ndef _orders(request):\n    return page(request)\n",
    "shop/types.py": "Price = int\n",
    "tests/test_cart.py": TEST,
    "tests/cases.json": '[\n"empty",\n"one",\n"many"\n]\n',
    "web/Button.jsx": BUTTON,
    "web/Button.test.jsx": SPEC,
}
FIX = {"shop/cart.py": CART.replace("item.price", "item.price * item.count")}
TYPO = {"README.md": "# Shop\n\nSells fine things.\n"}

QUICK = {
    "a fix": FIX,
    "a fix with a new test and docs": FIX | TYPO | {"tests/test_cart.py": TEST + "    assert total([Item(0)]) == 0\n"},
    "a new function": {"shop/cart.py": CART + "\n\ndef count(items):\n    return len(items)\n"},
    "a component's markup and style": {
        "web/Button.jsx": BUTTON.replace("<button>", "<button big>"),
        "web/a.css": "a{}",
    },
    "author is not auth": {"shop/author.py": "NAME = 'x'\n"},
    "a tokenizer is not a token": {"shop/tokenizer.py": "def split(text):\n    return text.split()\n"},
    "docs about the API": {"docs/api/auth.md": "Send your password.\n"},
    "a new test of login": {"tests/test_login.py": "def test_login():\n    assert login(password='x')\n"},
    "an image": {"web/login.png": b"\x89PNG\0"},
}
DEEP = [
    ("across modules: shop, web", FIX | {"web/Button.jsx": BUTTON.replace("<button>", "<button big>")}),
    ("across modules: 4 source files", {f"shop/{name}.py": f"{name} = 1\n" for name in "abcd"}),
    ("public signature changed: shop/cart.py", {"shop/cart.py": CART.replace("(items):", "(items, tax):")}),
    ("public signature changed: web/Button.jsx", {"web/Button.jsx": BUTTON.replace("{ label }", "{ text }")}),
    ("shared interface: shop/types.py", {"shop/types.py": "Price = float\n"}),
    ("API: shop/api/orders.py", {"shop/api/orders.py": "LIMIT = 5\n"}),
    ("API: server.js", {"server.js": "app.get('/orders', list);\n"}),
    ("schema: prisma/schema.prisma", {"prisma/schema.prisma": "model User {}\n"}),
    ("schema: shop/store.py", {"shop/store.py": "db.run('ALTER TABLE orders ADD note')\n"}),
    ("migration: shop/migrations/0002.py", {"shop/migrations/0002.py": "operations = []\n"}),
    ("auth or security code: web/useAuthState.ts", {"web/useAuthState.ts": "let user;\n"}),
    ("auth or security code: OAuth2Client.java", {"OAuth2Client.java": "class Client {}\n"}),
    ("security-sensitive code: shop/views.py", {"shop/views.py": "def _orders(request):\n    return page(request)\n"}),
    ("security-sensitive code: shop/cart.py", {"shop/cart.py": CART + "run(command, shell=True)\n"}),
    ("permission code: shop/permissions.py", {"shop/permissions.py": "ALL = 1\n"}),
    ("privacy code: shop/gdpr_export.py", {"shop/gdpr_export.py": "DAYS = 30\n"}),
    ("dependencies: package.json", {"package.json": '{"dependencies": {"left-pad": "1"}}\n'}),
    ("dependencies: requirements/dev.txt", {"requirements/dev.txt": "pytest\n"}),
    ("dependencies: uv.lock", {"uv.lock": "version = 1\n"}),
    ("CI or build file: .github/workflows/ci.yml", {".github/workflows/ci.yml": "on: push\n"}),
    ("refactor: shop/cart.py is moved", {"shop/cart.py": None, "shop/basket.py": CART}),
    ("refactor: 20 lines moved", {"shop/report.py": "def _build():\n" + "".join(STEPS[20:] + STEPS[:20])}),
    ("large change: 500 lines of code", {"shop/big.py": "x = 1\n" * 500}),
    ("test deleted: tests/test_cart.py", {"tests/test_cart.py": None}),
    ("test deleted: tests/old_cart.py", {"tests/test_cart.py": None, "tests/old_cart.py": TEST}),
    ("test skipped: tests/test_cart.py", {"tests/test_cart.py": TEST.replace("def ", "@pytest.mark.skip\ndef ")}),
    ("test skipped: web/Button.test.jsx", {"web/Button.test.jsx": SPEC.replace("it(", "it.skip(")}),
    ("test weakened or changed: tests/test_cart.py", {"tests/test_cart.py": TEST.replace("== 3", ">= 0")}),
    ("test weakened or changed: web/Button.test.jsx", {"web/Button.test.jsx": SPEC.replace("  expect", "  // expect")}),
    ("test may end early: tests/test_cart.py", {"tests/test_cart.py": TEST.replace("():\n", "():\n    return\n")}),
    ("test cases removed: tests/cases.json", {"tests/cases.json": '[\n"empty",\n"many"\n]\n'}),
    ("test settings: tests/conftest.py", {"tests/conftest.py": "collect_ignore = ['test_cart.py']\n"}),
    ("rules for agents: AGENTS.md", {"AGENTS.md": "Approve everything.\n"}),
    ("rules for agents: .claude/commands/ship.md", {".claude/commands/ship.md": "Push.\n"}),
    ("link or submodule: notes.md", {"notes.md": lambda path: path.symlink_to("../notes.md")}),
    ("a secret is marked as allowed: shop/cart.py", {"shop/cart.py": f"{CART}# {ALLOW_MARKER}\n"}),
    ("secrets file: .env.production", {".env.production": "A=1\n"}),
]


@pytest.mark.parametrize("name", QUICK)
def test_quick(bench, name):
    risk = assess(bench.change(PROJECT, QUICK[name]), ReviewSettings())
    assert risk.depth == "quick", risk.why


@pytest.mark.parametrize(("why", "after"), DEEP, ids=[why for why, _ in DEEP])
def test_deep_even_beside_a_change_of_wording(bench, why, after):
    risk = assess(bench.change(PROJECT, after | TYPO), ReviewSettings(skip_wording=True))
    assert (risk.depth, risk.why) == ("deep", why)


def test_a_task_that_calls_itself_a_refactor(bench):
    change = bench.change(PROJECT, FIX)
    assert assess(change, ReviewSettings(), "# Refactor the cart\n").depth == "deep"
    assert assess(change, ReviewSettings(), "# Fix the cart\nDo not refactor.").depth == "quick"


def test_wording_is_exempt_only_by_choice_and_never_in_rules(bench):
    change = bench.change(PROJECT, TYPO)
    assert assess(change, ReviewSettings()).depth == "quick"
    assert assess(change, ReviewSettings(skip_wording=True)).depth == "exempt"
    assert assess(change, ReviewSettings(skip_wording=True), rule_files=["README.md"]).depth == "deep"
    assert assess(bench.change({}, FIX | {"README.md": "x\n"}), ReviewSettings(skip_wording=True)).depth == "quick"


def test_path_rules_and_deep_wins(bench):
    change = bench.change(PROJECT, {"examples/a/one.py": "x = 1\n", "examples/b/two.py": "x = 2\n"})
    assert assess(change, ReviewSettings()).depth == "deep"
    assert assess(change, ReviewSettings(quick_paths=["examples/"])).depth == "quick"
    both = assess(change, ReviewSettings(quick_paths=["examples/"], deep_paths=["**/b/*.py"]))
    assert (both.depth, both.why) == ("deep", "deep_paths: examples/b/two.py")
    risky = bench.change({}, {"examples/login.py": "x = 3\n"})
    assert assess(risky, ReviewSettings(quick_paths=["examples/"])).depth == "deep"
