"""Hermes's `config`, `tools`, `mcp`, `send --list`, `dump`, `profile create` and `gateway run` commands.

As in every Hermes: `get` expands ${NAME}, digits become a number, a file that does not parse counts as empty, and
under `.managed` each write is refused with exit code 0. The file `version` in its home says which Hermes it is:

    0.19    has no A2A, and `set` wipes a file that does not parse
    0.20    as before it, a write drops the comments, a list is stored as text, and each profile has its own gateway
    0.22    keeps comments, but for those of a list item that goes; stores lists, and refuses a word in their place;
            masks secrets unless it is given --raw; and runs one gateway, from the default profile, for all
"""

import json
import os
import re
import shutil
import sys

from tests.support.fake_hermes_yaml import dump, parse

VERSIONS = ("0.19", "0.20", "0.22")
SHARED_GATEWAY = {"multiplex_profiles": True, "auto_multiplex_migration": True}  # 0.22's defaults


def read(path):
    if not os.path.exists(path):
        return ""
    with open(path, encoding="utf-8-sig") as file:
        return file.read()


def masked(key, value):
    if isinstance(value, dict):
        return {name: masked(name, inner) for name, inner in value.items()}
    if isinstance(value, str) and key.lower().endswith("token") and value and not value.startswith("${"):
        return "***" if len(value) < 12 else f"{value[:4]}...{value[-4:]}"
    return value


def value_at(holder, key):
    for step in key.split("."):
        holder = holder.get(step) if isinstance(holder, dict) else None
    return holder


def folder_of(root, name):
    return root if name == "default" else os.path.join(root, "profiles", name)


class Profile:
    def __init__(self, root, folder, shell):
        self.root, self.folder, self.path = root, folder, os.path.join(folder, "config.yaml")
        self.version = read(os.path.join(root, "version")) or VERSIONS[-1]
        self.has_a2a, self.is_recent = self.version >= "0.20", self.version >= "0.22"
        self.config, self.comments, self.is_broken = {}, {}, False
        try:
            self.config = parse(read(self.path), self.comments)
        except ValueError as error:
            self.is_broken = True
            recent = f"Your settings file ({self.path}) has a formatting error at line {error.lineno}."
            older = f"Failed to parse {self.path}: in line {error.lineno}, column {error.colno}"
            print(recent if self.is_recent else older, file=sys.stderr)
        self.env = dict(shell)
        for place in (folder, os.environ.get("HERMES_MANAGED_DIR", folder)):
            for name, value in re.findall(r"(?m)^(?:export )?(\w+)=\"?([^\"\n]*)", read(os.path.join(place, ".env"))):
                self.env[name] = re.sub(r"\$\{(\w+)\}", lambda found: self.env.get(found[1], ""), value)

    def save(self):
        if os.path.exists(os.path.join(self.folder, ".managed")):
            print("Cannot save configuration: this Hermes installation is managed by NixOS.", file=sys.stderr)
            return
        if self.is_broken and self.has_a2a:
            sys.exit(f"Cannot parse {self.path}")
        with open(self.path, "w", encoding="utf-8") as file:
            file.write(dump(self.config, self.comments if self.is_recent else {}))

    def config_path(self):
        print(self.path)

    def config_get(self, key, *flags):
        if "--raw" in flags and not self.is_recent:
            print("hermes: error: unrecognized arguments: --raw", file=sys.stderr)
            sys.exit(2)
        defaults = {"gateway": SHARED_GATEWAY | self.config.get("gateway", {})} if self.is_recent else {}
        if (value := value_at(self.env if key.endswith("_TOKEN") else self.config | defaults, key)) is None:
            sys.exit(f"Config key not set: {key}")
        value = json.loads(
            re.sub(r"\$\{(?:env:)?(\w+)\}", lambda found: self.env.get(found[1], found[0]), json.dumps(value))
        )
        value = masked(key, value) if self.is_recent and "--raw" not in flags else value
        print(value if isinstance(value, str) and "--json" not in flags else json.dumps(value))

    def config_set(self, key, value, _force):
        is_list = self.is_recent and value.startswith("[")
        if self.is_recent and not is_list and key in ("plugins.enabled", "plugins.disabled"):
            sys.exit(f"Cannot set '{key}': it must be a list.")
        *steps, last = key.split(".")
        holder = self.config
        for step in steps:
            holder = holder.setdefault(step, {})
        is_literal = value.isdigit() or value in ("true", "false") or is_list
        value = value.replace("'", '"') if is_list else value
        holder[int(last) if isinstance(holder, list) else last] = json.loads(value) if is_literal else value
        self.save()

    def config_unset(self, key):
        def drop(holder, step, *rest):
            if not rest or not drop(holder[step], *rest):
                del holder[step]
            return holder

        drop(self.config, *key.split("."))
        self.save()

    def profile_create(self, name, *flags):
        """From 0.22, a clone has its source's A2A gateway only with --clone-channels."""
        os.makedirs(folder := folder_of(self.root, name))
        for file in ("config.yaml", ".env") if "--clone" in flags else ():
            if os.path.exists(source := os.path.join(self.folder, file)):
                shutil.copyfile(source, os.path.join(folder, file))
        if self.is_recent and "--clone" in flags and "--clone-channels" not in flags:
            clone = Profile(self.root, folder, {})
            clone.config.pop("platforms", None)
            clone.save()
            with open(os.path.join(folder, ".env"), "w", encoding="utf-8") as file:
                file.write(re.sub(r"(?m)^A2A_.*\n", "", read(os.path.join(self.folder, ".env"))))

    def gateway_run(self):
        """In place of serving, prints the port, the token and the reply limit of each profile that it would serve."""
        served = [self]
        if self.is_recent and self.folder == self.root:
            named = os.path.join(self.root, "profiles")
            names = os.listdir(named) if os.path.isdir(named) else ()
            others = (Profile(self.root, folder_of(self.root, name), {}) for name in names)
            served += [other for other in others if not value_at(other.config, "gateway.standalone")]
        elif self.is_recent and not value_at(self.config, "gateway.standalone"):
            print("This profile does not get a gateway of its own.")
            sys.exit(78)
        limit = int(self.env.get("A2A_REPLY_TIMEOUT", 300))
        print(json.dumps({one.name(): one.listener() | {"limit": limit} for one in served if one.listener()}))

    def name(self):
        return "default" if self.folder == self.root else os.path.basename(self.folder)

    def listener(self):
        def setting(key):
            return value_at(self.config, f"platforms.a2a.{key}") or value_at(
                self.config, f"gateway.platforms.a2a.{key}"
            )

        port = int(self.env.get("A2A_PORT") or setting("extra.port") or 9900)
        is_on = self.has_a2a and (setting("enabled") or self.env.get("A2A_PORT"))
        return {"port": port, "token": self.env.get("A2A_BEARER_TOKEN", "")} if is_on else {}

    def enabled(self, platform):
        return self.config.get("platform_toolsets", {}).get(platform, ["clarify", "web"])

    def tools_list(self, _flag, platform):
        for name in ("web", "clarify", "a2a") if self.has_a2a else ("web", "clarify"):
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
        print(f"version:          {self.version}.0 [(unknown)]")
        print(f"features:\n  platforms:          {', '.join(self.with_tokens()) or 'none'}")

    def codex_bridge(self):
        """The plugin's command, which Hermes has only if it loads the plugin."""
        plugins = self.config.get("plugins", {})
        is_on = "codex_bridge" in set(plugins.get("enabled", ())) - set(plugins.get("disabled", ()))
        if not (is_on and (settings := read(os.path.join(self.folder, "plugins", "codex_bridge", "bridge.json")))):
            sys.exit("hermes: error: argument command: invalid choice: 'codex_bridge'")
        print(json.dumps(json.loads(settings) | {"posts": not os.path.exists(os.path.join(self.folder, "no-posting"))}))

    def mcp_add(self, name, _flag, command, _args, *arguments):
        if os.path.exists(os.path.join(self.folder, "no-mcp")):
            print("  ✗ Failed to connect: the mcp package is not installed")
        elif sys.stdin.readline():
            self.config.setdefault("mcp_servers", {})[name] = {"command": command, "args": arguments, "enabled": True}
            self.save()

    def mcp_remove(self, name):
        self.config_unset(f"mcp_servers.{name}")


def main():
    arguments, root = sys.argv[1:], os.path.expanduser(os.path.join("~", ".hermes"))
    name = read(os.path.join(root, "active_profile")) or "default"
    with open(os.path.join(root, "commands.log"), "a", encoding="utf-8") as log:
        print(*arguments, file=log)
    folder = os.environ.get("HERMES_HOME") or folder_of(root, name)
    if arguments[0] == "-p":
        _, name, *arguments = arguments
        folder = folder_of(root, name)
    if not os.path.isdir(folder):
        sys.exit(f"Error: Profile '{name}' does not exist.")
    getattr(Profile(root, folder, os.environ), "_".join(arguments[:2]).replace("--", ""))(*arguments[2:])
