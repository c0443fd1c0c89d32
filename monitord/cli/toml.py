"""Writing TOML that is safe to show in a terminal, whatever a log's names hold."""

import json
from pathlib import Path
from typing import Any


def toml_lines(table: dict[str, Any]) -> list[str]:
    return [
        f"{key if key.isascii() and key.isidentifier() else toml_value(key)} = {toml_value(value)}"
        for key, value in table.items()
    ]


def toml_value(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(toml_lines(value))} }}"
    text = json.dumps(value.absolute() if isinstance(value, Path) else value, ensure_ascii=False, default=str)
    # JSON leaves DEL as it is, which TOML forbids, and so the characters that steer a terminal.
    return "".join(each if each.isprintable() else f"\\U{ord(each):08X}" for each in text)
