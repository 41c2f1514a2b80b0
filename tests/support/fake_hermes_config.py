"""Hermes's `config`, `tools`, `mcp`, `send --list` and `dump` commands. Its config.yaml is JSON, with comment lines.

As in Hermes: a write drops the comments, `get` expands ${NAME}, digits become a number, a file that does not
parse counts as empty, so that `set` wipes it, and under `.managed` each write is refused with exit code 0.
With a file named `old` in its home it is 0.19, which has no A2A.
"""

import json
import os
import re
import sys


def parse(text):
    return json.loads(re.sub(r"(?m)^#.*", "", text).strip() or "{}")


def read(path):
    if not os.path.exists(path):
        return ""
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


class Profile:
    def __init__(self, folder, has_a2a):
        self.folder, self.has_a2a, self.path = folder, has_a2a, os.path.join(folder, "config.yaml")
        try:
            self.config = parse(read(self.path))
        except ValueError as error:
            print(f"Failed to parse {self.path}: in line {error.lineno}, column {error.colno}", file=sys.stderr)
            self.config = {}
        self.env = dict(os.environ)
        for place in (folder, os.environ.get("HERMES_MANAGED_DIR", folder)):
            for name, value in re.findall(r"(?m)^(?:export )?(\w+)=\"?([^\"\n]*)", read(os.path.join(place, ".env"))):
                self.env[name] = re.sub(r"\$\{(\w+)\}", lambda found: self.env.get(found[1], ""), value)

    def save(self):
        if os.path.exists(os.path.join(self.folder, ".managed")):
            print("Cannot save configuration: this Hermes installation is managed by NixOS.", file=sys.stderr)
            return
        with open(self.path, "w", encoding="utf-8") as file:
            json.dump(self.config, file, indent=1)

    def config_path(self):
        print(self.path)

    def config_get(self, key, _json):
        values = self.env if key.endswith("_TOKEN") else self.config
        if key not in values:
            sys.exit(f"Config key not set: {key}")
        print(re.sub(r"\$\{(?:env:)?(\w+)\}", lambda found: self.env.get(found[1], found[0]), json.dumps(values[key])))

    def config_set(self, key, value, _force):
        *steps, last = key.split(".")
        holder = self.config
        for step in steps:
            holder = holder.setdefault(step, {})
        is_literal = value.isdigit() or value in ("true", "false")
        holder[int(last) if isinstance(holder, list) else last] = json.loads(value) if is_literal else value
        self.save()

    def config_unset(self, key):
        def drop(holder, step, *rest):
            if not rest or not drop(holder[step], *rest):
                del holder[step]
            return holder

        drop(self.config, *key.split("."))
        self.save()

    def enabled(self, platform):
        return self.config.get("platform_toolsets", {}).get(platform, ["clarify", "web"])

    def tools_list(self, _flag, platform):
        for name in ["web", "clarify"] + ["a2a"] * self.has_a2a:
            print(f"  {'✓ enabled' if name in self.enabled(platform) else '✗ disabled'}  {name}  🔌 About it")

    def tools_enable(self, name, _flag, platform):
        self.freeze(platform, {*self.enabled(platform), name})

    def tools_disable(self, name, _flag, platform):
        self.freeze(platform, set(self.enabled(platform)) - {name})

    def freeze(self, platform, names):
        self.config.setdefault("platform_toolsets", {})[platform] = sorted(names - {"no_mcp"})
        self.save()

    def with_tokens(self):
        return [name for name in ("telegram", "discord", "slack") if self.env.get(f"{name.upper()}_BOT_TOKEN")]

    def send_list(self, _json):
        print(json.dumps({"platforms": {name: [] for name in self.with_tokens() if self.has_a2a}}, indent=2))

    def dump(self):
        print(f"features:\n  platforms:          {', '.join(self.with_tokens()) or 'none'}")

    def codex_bridge(self):
        """The plugin's command, which Hermes has only if it loads the plugin."""
        plugins = self.config.get("plugins", {})
        is_on = "codex_bridge" in set(plugins.get("enabled", ())) - set(plugins.get("disabled", ()))
        if not (is_on and (settings := read(os.path.join(self.folder, "plugins", "codex_bridge", "bridge.json")))):
            sys.exit("hermes: error: argument command: invalid choice: 'codex_bridge'")
        print(json.dumps(json.loads(settings)))

    def mcp_add(self, name, _flag, command, _args, *arguments):
        if os.path.exists(os.path.join(self.folder, "no-mcp")):
            print("  ✗ Failed to connect: the mcp package is not installed")
        elif sys.stdin.readline():
            self.config.setdefault("mcp_servers", {})[name] = {"command": command, "args": arguments, "enabled": True}
            self.save()

    def mcp_remove(self, name):
        self.config_unset(f"mcp_servers.{name}")


def main():
    arguments, home = sys.argv[1:], os.path.expanduser(os.path.join("~", ".hermes"))
    name = read(os.path.join(home, "active_profile")) or "default"
    with open(os.path.join(home, "commands.log"), "a", encoding="utf-8") as log:
        print(*arguments, file=log)
    if arguments[0] == "-p":
        _, name, *arguments = arguments
    folder = home if name == "default" else os.path.join(home, "profiles", name)
    if not os.path.isdir(folder):
        sys.exit(f"Error: Profile '{name}' does not exist.")
    profile = Profile(folder, has_a2a=not os.path.exists(os.path.join(home, "old")))
    getattr(profile, "_".join(arguments[:2]).replace("--", ""))(*arguments[2:])
