"""Aims imports at a ccloop worktree instead of the main checkout. Python runs this as it starts, after the .pth files.

It runs in the user's interpreter, which may be any Python 3, and at every start: old syntax only, and in the usual
case no import that `site` has not made already.
"""

import os
import sys


def _below(path: str, folder: str) -> "list[str] | None":
    """The parts of `path` below `folder`, or None if it lies elsewhere."""
    parts, start = path.rstrip(os.sep).split(os.sep), folder.rstrip(os.sep).split(os.sep)
    return parts[len(start) :] if parts[: len(start)] == start else None


def _link_tree_source(tree: str) -> str:
    """The folder that setuptools' strict editable mode mirrored, file by file, as links."""
    for folder, _, names in os.walk(tree):
        for name in names:
            link = os.path.join(folder, name)
            if os.path.islink(link) and os.readlink(link).endswith(link[len(tree) :]):
                return os.readlink(link)[: len(tree) - len(link)]
    return tree


class _Aim:
    def __init__(self, root: str, worktree: str) -> None:
        self.root, self.worktree = os.path.realpath(root), os.path.realpath(worktree)
        prefixes = map(os.path.realpath, {sys.prefix, sys.base_prefix})
        # The interpreter and its virtualenv may be inside the checkout without being the project's code.
        self.kept = [self.worktree] + [prefix for prefix in prefixes if _below(prefix, self.root)]

    def __call__(self, path: str) -> str:
        if not os.path.isabs(path):
            return path
        source = _link_tree_source(path) if os.path.basename(path).startswith("__editable__.") else path
        real = os.path.realpath(source)
        if any(_below(real, folder) is not None for folder in self.kept):
            return path
        # An install made in another worktree points there.
        parts = _below(real, os.path.dirname(self.worktree))
        parts = parts[1:] if parts else _below(real, self.root)
        if parts is None or "site-packages" in parts:
            return path
        # Whether the twin exists is no matter: what the task deleted must not be found in the main checkout.
        return os.path.join(self.worktree, *parts)

    def values(self, mapping: "dict[str, str]") -> None:
        mapping.update({name: self(path) for name, path in mapping.items()})


def _copied_folders(site: str) -> "list[str]":
    """The folders that were installed in `site` as copies, as by `pip install .`."""
    folders = []
    for name in os.listdir(site):
        record = os.path.join(site, name, "direct_url.json")
        if name.endswith(".dist-info") and os.access(record, os.R_OK):
            with open(record, encoding="utf-8") as file:
                text = file.read()
            if '"dir_info"' in text and '"editable":true' not in text.replace(" ", ""):
                import json
                from urllib.parse import unquote, urlsplit

                folders.append(unquote(urlsplit(json.loads(text)["url"]).path))
    return folders


def _aimed_path(aim: _Aim) -> "list[str]":
    entries = []
    for entry in sys.path:
        if entry.endswith("site-packages") and os.path.isdir(entry):
            # A copy of the main checkout is no more the task's code than the checkout is, so the worktree goes first.
            for twin in [aim(folder) for folder in _copied_folders(entry) if aim(folder) != folder]:
                source = os.path.join(twin, "src")
                entries.append(source if os.path.isdir(source) else twin)
        entries.append(aim(entry))
    return entries


def _aim_imports(aim: _Aim) -> None:
    sys.path[:] = _aimed_path(aim)
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable___") and name.endswith("_finder"):
            # setuptools
            aim.values(module.MAPPING)
            for folders in module.NAMESPACES.values():
                folders[:] = map(aim, folders)
        elif name == "editables.redirector":
            # hatchling's exact mode, and pdm-backend
            aim.values(module.RedirectingFinder._redirections)


def _run_shadowed() -> None:
    """Python imports only the first sitecustomize on its path, and the system or the project may have one too."""
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this)


_HERE = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _HERE]
# A tool such as tox may pass PYTHONPATH on and drop the rest.
if "CCLOOP_ROOT" in os.environ and "CCLOOP_WORKTREE" in os.environ:
    _aim_imports(_Aim(os.environ["CCLOOP_ROOT"], os.environ["CCLOOP_WORKTREE"]))
_run_shadowed()
