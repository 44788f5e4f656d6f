"""Codex takes hooks with `-c`. Their hashes go with them, so it asks for no review of ours."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from flockdeck.agents.adapter import Adapter, Setting, Wiring
from flockdeck.agents.transcript import Tokens, Transcript
from flockdeck.protocol.agents import Allowance

EVENTS = ("SessionStart", "UserPromptSubmit", "PermissionRequest", "PostToolUse", "Stop")
TIMEOUT_SECONDS = 10


class Codex(Adapter):
    pre_approves = True

    def wire(self, setting: Setting) -> Wiring:
        hook = {"type": "command", "command": setting.hook, "timeout": TIMEOUT_SECONDS}
        table = ",".join(f"{key}={_json(value)}" for key, value in hook.items())
        words, trusted = [], []
        for event in EVENTS:
            name = re.sub("(?<=.)([A-Z])", r"_\1", event).lower()
            described = _json({"event_name": name, "hooks": [hook | {"async": False}]})
            digest = hashlib.sha256(described.encode()).hexdigest()
            words += ["-c", f"hooks.{event}=[{{hooks=[{{{table}}}]}}]"]
            trusted.append(
                f'"/<session-flags>/config.toml:{name}:0:0"={{trusted_hash="sha256:{digest}"}}'
            )
        return Wiring([*words, "-c", f"hooks.state={{{','.join(trusted)}}}"])

    def transcript(self, setting: Setting) -> Transcript | None:
        return _Transcript(Path(setting.record.transcript)) if setting.record.transcript else None

    def queue_arguments(self, session: str, text: str) -> list[str]:
        return ["queue", "--thread", session, f"--message={text}"]


def _json(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


class _Transcript(Transcript):
    def take(self, entry: Any) -> None:
        payload = entry["payload"]
        if entry["type"] == "token_usage_record":
            used = payload["usage"]
            self.tokens[payload["response_id"]] = Tokens(
                used["input_tokens"], used["cached_input_tokens"], used["output_tokens"]
            )
        elif payload["type"] == "item_completed":
            self._take_item(payload["item"])
        elif payload["type"] == "token_count":
            windows = filter(
                None, map((payload["rate_limits"] or {}).get, ("primary", "secondary"))
            )
            self.usage.limits = list(map(_allowance, windows)) or self.usage.limits
            self.usage.context_size = payload["info"]["model_context_window"]

    def _take_item(self, item: Any) -> None:
        if item["type"] in ("UserMessage", "AgentMessage"):
            text = "".join(part.get("text", "") for part in item["content"])
            self.say(item["id"], "user" if item["type"] == "UserMessage" else "agent", text)
        elif item["type"] == "CommandExecution":
            self.use(item["id"], "Shell", item["command"][-1])
        elif item["type"] == "FileChange":
            self.use(item["id"], "Edit", ", ".join(item["changes"]))


def _allowance(window: Any) -> Allowance:
    hours = round(window["window_minutes"] / 60)
    name = f"{hours // 24}d" if hours >= 24 else f"{hours}h"
    return Allowance(name=name, percent=window["used_percent"], resets=window.get("resets_at"))


ADAPTER = Codex()
