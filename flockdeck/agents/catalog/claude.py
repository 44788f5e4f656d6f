"""Claude Code takes hooks with `--settings`, beside the user's own."""

import json
import shlex
from pathlib import Path
from typing import Any

from flockdeck.agents.adapter import Adapter, Json, Setting, Wiring, hooks_table, read_json
from flockdeck.agents.transcript import Tokens, Transcript
from flockdeck.protocol.agents import Allowance, Usage

EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PermissionRequest"),
    *("PostToolUse", "Stop", "StopFailure"),
)
_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}


class Claude(Adapter):
    pre_approves = True

    def wire(self, setting: Setting) -> Wiring:
        given = _given_settings(setting)
        own = _own_settings(setting) | given
        hooks = dict(given.get("hooks", {}))
        for event, ours in hooks_table(setting.hook, EVENTS).items():
            hooks[event] = [*hooks.get(event, ()), *ours]
        # Cost and limits are told only to the status line. The user's own still draws it.
        line = {"type": "command", "command": ":"} | (own.get("statusLine") or {})
        tell = 'printf %s "$said" |'
        line["command"] = (
            f"said=$(cat); {tell} {setting.hook}; {tell} bash -c {shlex.quote(line['command'])}"
            if own.get("statusLine")
            else setting.hook
        )
        settings = given | {"hooks": hooks, "statusLine": line}
        # Left to itself it goes on after a usage limit, which is for the user to ask for.
        settings["autoContinueAtUsageLimit"] = own.get("autoContinueAtUsageLimit", False)
        path = setting.write(f"panes/{setting.record.id}.json", json.dumps(settings))
        return Wiring(["--settings", str(path)])

    def transcript(self, setting: Setting) -> Transcript | None:
        return _Transcript(Path(setting.record.transcript)) if setting.record.transcript else None

    def usage_in(self, event: Json) -> Usage | None:
        if "cost" not in event:
            return None
        limits = [
            Allowance(name=short, percent=window["used_percentage"], resets=window.get("resets_at"))
            for name, short in _WINDOWS.items()
            if (window := (event.get("rate_limits") or {}).get(name))
        ]
        return Usage(
            cost=event["cost"].get("total_cost_usd") or None,
            context_size=event.get("context_window", {}).get("context_window_size"),
            limits=limits or None,
        )


def _own_settings(setting: Setting) -> Json:
    here = Path(setting.record.cwd, ".claude")
    users = setting.home("CLAUDE_CONFIG_DIR", ".claude") / "settings.json"
    return (
        read_json(users)
        | read_json(here / "settings.json")
        | read_json(here / "settings.local.json")
    )


def _given_settings(setting: Setting) -> Json:
    """Only the last `--settings` counts, so ours has to carry the user's."""
    words = [
        part
        for word in setting.words
        for part in (word.split("=", 1) if word.startswith("--settings=") else [word])
    ]
    if "--settings" not in words[:-1]:
        return {}
    value = words[words.index("--settings") + 1]
    text = value if value.lstrip().startswith("{") else Path(setting.record.cwd, value).read_text()
    return dict(json.loads(text))


class _Transcript(Transcript):
    def take(self, entry: Any) -> None:
        if entry["type"] not in ("user", "assistant") or entry.get("isMeta"):
            return
        message = entry["message"]
        if usage := message.get("usage"):
            cached = usage.get("cache_read_input_tokens", 0)
            sent = usage["input_tokens"] + usage.get("cache_creation_input_tokens", 0) + cached
            self.tokens[message["id"]] = Tokens(sent, cached, usage["output_tokens"])
        if entry.get("isSidechain") or message.get("model") == "<synthetic>":
            return
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        for number, block in enumerate(blocks):
            key = entry["uuid"], number
            if block["type"] == "text":
                self.say(key, "user" if entry["type"] == "user" else "agent", block["text"])
            elif block["type"] == "tool_use":
                self.use(key, block["name"], block["input"])


ADAPTER = Claude()
