"""Settings as plain data: found by a dotted key, and shown in short."""

import json
from typing import Any


def at_key(settings: Any, key: str) -> Any:
    """Raises `LookupError` where there is none."""
    try:
        for part in key.split("."):
            settings = settings[int(part) if isinstance(settings, list) else part]
    except TypeError, ValueError:
        raise KeyError(key) from None
    return settings


def setting_text(value: Any) -> str:
    """A setting's value in short, such as `SGD(momentum=0.9)` or `[number, last_digit]`."""
    if isinstance(value, list):
        return f"[{', '.join(map(setting_text, value))}]"
    if isinstance(value, dict):
        pairs = ", ".join(f"{key}={setting_text(v)}" for key, v in value.items() if key != "type")
        if "type" not in value:
            return f"{{{pairs}}}"
        return f"{value['type']}({pairs})" if pairs else str(value["type"])
    return value if isinstance(value, str) else json.dumps(value)
