"""Configs: YAML with line numbers, `extends`, overrides and a strict schema."""
