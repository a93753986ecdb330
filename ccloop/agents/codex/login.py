"""Whether Codex has a login, found without the network.

`codex login status` knows nothing of keys in the environment or of other providers, and `codex doctor` goes online.
"""

from collections.abc import Mapping
from pathlib import Path

from ccloop.agents.codex.config import codex_home, users_settings
from ccloop.agents.headless.agent import PROBE_SECONDS
from ccloop.agents.headless.options import Option
from ccloop.system import processes

PROFILE_FLAGS = ("-p", "--profile")
PROVIDER_FLAGS = (*PROFILE_FLAGS, "--oss", "--local-provider", "--ignore-user-config")
_SYSTEM_SETTINGS = Path("/etc/codex")
_VARIABLES = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY", "OPENAI_BASE_URL")


async def missing_login(env: Mapping[str, str], options: list[Option], cwd: Path) -> str:
    """What is missing, if that is certain; otherwise empty."""
    home, settings = codex_home(env), users_settings(env)
    redirected = any(
        option.flag in PROVIDER_FLAGS or "provider" in option.value or "base_url" in option.value for option in options
    )
    if redirected or (home / ".env").exists() or _SYSTEM_SETTINGS.exists():
        return ""
    if (provider := settings.get("model_provider", "openai")) != "openai":
        variable = settings.get("model_providers", {}).get(provider, {}).get("env_key")
        return f"its provider needs {variable}, which is not set" if variable and not env.get(variable) else ""
    if "openai_base_url" in settings or any(map(env.get, _VARIABLES)) or (home / "auth.json").exists():
        return ""
    # The login may be in the system's keyring.
    status = await processes.run(["codex", "login", "status"], cwd=cwd, env=env, timeout=PROBE_SECONDS)
    return "it has no saved login and no key" if "Not logged in" in status.stdout + status.stderr else ""
