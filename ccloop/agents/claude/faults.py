"""From Claude's own error codes to faults."""

from ccloop.agents.base import Fault
from ccloop.system.text import one_line


def fault_of(code: str, message: str, resets_at: float | None = None) -> Fault:
    """`code` is the `error` field of a hook or of a message. `message` is only passed on: it decides nothing."""
    message = one_line(message)[:500] or code
    match code:
        case "rate_limit":
            return Fault("limit", message, resets_at)
        case "server_error" | "overloaded":
            return Fault("server", message)
        case "authentication_failed" | "oauth_org_not_allowed" | "cloud_credential_error" | "verification_required":
            return Fault("auth", message)
        case "billing_error" | "account_on_hold":
            return Fault("billing", message)
        case _:
            return Fault("crash", message)
