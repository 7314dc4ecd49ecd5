"""The settings: what they are, and how their file is read."""

from hamwise.settings.reading import load_settings, read_text
from hamwise.settings.sections import (
    Action,
    ActionSettings,
    Blocklist,
    CheckSettings,
    Condition,
    ImapAccount,
    LearnerSettings,
    MilterSettings,
    ModelSettings,
    RecordSettings,
    ReleaseSettings,
    Rule,
    Settings,
    SiteSettings,
    UserSettings,
    parse_networks,
)

__all__ = [
    "Action",
    "ActionSettings",
    "Blocklist",
    "CheckSettings",
    "Condition",
    "ImapAccount",
    "LearnerSettings",
    "MilterSettings",
    "ModelSettings",
    "RecordSettings",
    "ReleaseSettings",
    "Rule",
    "Settings",
    "SiteSettings",
    "UserSettings",
    "load_settings",
    "parse_networks",
    "read_text",
]
