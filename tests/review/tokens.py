"""Made-up secrets, put together here so that no scanner finds one in this repository."""

import random
import string

ALPHANUMERIC = string.ascii_letters + string.digits


def noise(length, alphabet=ALPHANUMERIC, seed=0):
    return "".join(random.Random(f"{length}/{seed}").choices(alphabet, k=length))


GITHUB = "gh" + "p_" + noise(36)
KEY_LINES = [noise(64, seed=line) for line in range(4)] + [noise(10) + "=="]
KEY_BEGIN, KEY_END = (f"-----{word} RSA PRIVATE" + " KEY-----" for word in ("BEGIN", "END"))
PRIVATE_KEY = "\n".join([KEY_BEGIN, *KEY_LINES, KEY_END])
TOKENS = [
    GITHUB,
    "github" + "_pat_" + noise(22) + "_" + noise(59),
    "gl" + "pat-" + noise(20),
    "AK" + "IA" + noise(16, string.ascii_uppercase + "234567"),
    "sk-" + "ant-api03-" + noise(93) + "AA",
    "sk-" + "proj-" + noise(120),
    "sk-" + noise(48),
    "AI" + "za" + noise(35),
    "xo" + "xb-" + noise(12, string.digits) + "-" + noise(24),
    "sk_" + "live_" + noise(24),
    "np" + "m_" + noise(36),
    "h" + "f_" + noise(34),
    "S" + "G." + noise(22) + "." + noise(43),
    "ey" + "J" + noise(30) + ".ey" + "J" + noise(60) + "." + noise(43),
]
