"""What a file is, as far as its path tells."""

import re

RULE_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")

_LOCK_FILES = frozenset(
    {"package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "packages.lock.json", "go.sum", "go.work.sum"}
    | {"Package.resolved", ".terraform.lock.hcl", "pylock.toml", "bun.lockb"}
)
_SOURCE = (
    r"(?i)\.(?:pyi?|pyx|[cm]?[jt]sx?|vue|svelte|astro|go|rs|rb|php|java|kts?|scala|groovy|swift|mm?|cc?|cpp|cxx|hh?|hpp"
    r"|cs|fs|dart|exs?|erl|hs|ml|clj|lua|p[lm]|r|jl|zig|nim|sh|bash|zsh|fish|ps1|bat|sql|proto|graphql|tf|html?|s?css)$"
)
_SETTINGS = r"(?i)\.(?:json[c5]?|ya?ml|toml|ini|cfg|conf|xml|properties|gradle)$|(?:^|/)(?:Makefile|Dockerfile)$"
_PROSE = r"(?i)\.(?:md|markdown|rst|adoc)$|(?:^|/)(?:readme|changelog|changes|notice|authors|docs?/.*)\.txt$|^README$"
_TEST = (
    r"(?:^|/)(?:[Tt]ests?|__tests__|spec|e2e|testdata|fixtures?)/|(?:^|/)(?:test_[^/]*|tests?\.\w+|conftest\.py)$"
    r"|[._-](?:test|spec)\.\w+$|[a-z]Tests?\.\w+$"
)
_AGENT_RULES = (
    r"(?i)(?:^|/)(?:(?:agents?|claude|gemini)(?:\.\w+)?\.md|skill\.md|conventions\.md|copilot-instructions\.md"
    r"|\.(?:cursor|windsurf|cline)rules|\.mcp\.json|ccloop\.toml)$|\.(?:mdc|(?:instructions|prompt)\.md)$"
    r"|(?:^|/)(?:\.(?:claude|codex|gemini|agents|cursor|windsurf|clinerules|kiro|ccloop)|prompts|skills)/"
)


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def is_lock_file(path: str) -> bool:
    return file_name(path) in _LOCK_FILES or path.endswith((".lock", ".lockfile"))


def is_source(path: str) -> bool:
    return bool(re.search(_SOURCE, path))


def is_settings(path: str) -> bool:
    return bool(re.search(_SETTINGS, path))


def is_prose(path: str) -> bool:
    return bool(re.search(_PROSE, path))


def is_test(path: str) -> bool:
    return bool(re.search(_TEST, path))


def holds_agent_rules(path: str) -> bool:
    return bool(re.search(_AGENT_RULES, path))


def is_env_template(path: str) -> bool:
    words = file_name(path).split(".")
    return "env" in words and not {"example", "sample", "template", "dist"}.isdisjoint(words)


def is_env_file(path: str) -> bool:
    name = file_name(path)
    named = name.startswith((".env.", ".env-", ".env_")) or name.endswith(".env") or name in (".envrc", ".dev.vars")
    return named and not is_env_template(name) and not is_source(name)


def is_key_file(path: str) -> bool:
    return path.endswith((".pem", ".key", ".ppk", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", ".netrc", ".pgpass"))
