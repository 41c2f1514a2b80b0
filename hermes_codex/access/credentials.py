"""The person's own credentials, which no run gets: the one list of their files, and of the names that mark a secret."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from hermes_codex.base.path_patterns import is_within

_SHELL_FILES = "~/.profile ~/.bash_profile ~/.bash_login ~/.bashrc ~/.zshenv ~/.zprofile ~/.zshrc ~/.zlogin"
# By the name that --reveal takes. A path that ends in "?" is hidden only if a secret is written in it.
FILES = {
    "ssh": "~/.ssh",
    "gpg": "~/.gnupg $GNUPGHOME ~/.password-store $APPDATA/gnupg",
    "aws": "~/.aws $AWS_SHARED_CREDENTIALS_FILE",
    "gcloud": "$XDG_CONFIG_HOME/gcloud $APPDATA/gcloud $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS",
    "azure": "~/.azure $AZURE_CONFIG_DIR",
    "kube": "~/.kube $KUBECONFIG",
    "cloud": "~/.terraform.d/credentials* ~/.terraformrc? ~/.vault-token ~/.oci ~/.fly/config.yml ~/.s3cfg "
    "$XDG_CONFIG_HOME/doctl $XDG_CONFIG_HOME/rclone $XDG_CONFIG_HOME/op ~/.cache/huggingface/*token*",
    "git": "~/.git-credentials $XDG_CONFIG_HOME/git/credentials ~/.git-credential-cache ~/.cache/git/credential",
    "github": "$XDG_CONFIG_HOME/gh $GH_CONFIG_DIR $APPDATA/GitHub*CLI $XDG_CONFIG_HOME/hub $XDG_CONFIG_HOME/glab-cli "
    "$XDG_CONFIG_HOME/github-copilot",
    "netrc": "~/.netrc ~/_netrc $NETRC",
    "docker": "~/.docker/config.json $DOCKER_CONFIG/config.json $XDG_CONFIG_HOME/containers/auth.json",
    "npm": "~/.yarnrc? ~/.yarnrc.yml? $XDG_CONFIG_HOME/pnpm/rc? ~/.bunfig.toml?",
    "pip": "~/.pypirc $XDG_CONFIG_HOME/pypoetry/auth.toml ~/.local/share/uv/credentials",
    "packages": "$CARGO_HOME/credentials* ~/.gem/credentials ~/.local/share/gem/credentials ~/.m2/settings*.xml? "
    "~/.gradle/gradle.properties? ~/.nuget/NuGet/NuGet.Config? $XDG_CONFIG_HOME/composer/auth.json",
    "databases": "~/.pgpass ~/.my.cnf ~/.mylogin.cnf",
    "keyring": "~/.local/share/keyrings ~/.local/share/kwalletd ~/.local/share/python_keyring",
    "browsers": "~/.mozilla $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium $XDG_CONFIG_HOME/BraveSoftware "
    "$XDG_CONFIG_HOME/microsoft-edge ~/Library/Application*Support/Google/Chrome ~/Library/Application*Support/Firefox "
    "$APPDATA/Mozilla",
    "shell": f"~/.*_history ~/.env? ~/.envrc? ~/.secrets* {_SHELL_FILES.replace(' ', '? ')}? "
    "$XDG_CONFIG_HOME/fish/config.fish?",
    "codex": "$CODEX_HOME/auth.json $CODEX_HOME/.credentials.json $CODEX_HOME/.env $CODEX_HOME/secrets "
    "$CODEX_HOME/config.toml? $CODEX_HOME/shell_snapshots $CODEX_HOME/*sessions $CODEX_HOME/*.jsonl "
    "$CODEX_HOME/*.sqlite* $CODEX_HOME/log",
    "claude": "$CLAUDE_CONFIG_DIR/.credentials.json ~/.claude.json* $CLAUDE_CONFIG_DIR/.claude.json* "
    "$CLAUDE_CONFIG_DIR/settings.json? $CLAUDE_CONFIG_DIR/backups $CLAUDE_CONFIG_DIR/projects "
    "$CLAUDE_CONFIG_DIR/history.jsonl",
    "hermes": "$PROFILE/auth* $PROFILE/.*oauth* $PROFILE/*token* $PROFILE/config.yaml? $PROFILE/*.db* "
    "$PROFILE/sessions $PROFILE/a2a_conversations $PROFILE/memories $PROFILE/logs $PROFILE/pairing "
    "$PROFILE/whatsapp $PROFILE/platforms",
}
# Settings that a tool needs although a secret may be among them, and the variable that points it to a clean copy.
_SETTINGS = (
    ("git", "GIT_CONFIG_GLOBAL", "$XDG_CONFIG_HOME/git/config ~/.gitconfig"),
    ("npm", "NPM_CONFIG_USERCONFIG", "~/.npmrc"),
    ("pip", "PIP_CONFIG_FILE", "~/.pip/pip.conf $XDG_CONFIG_HOME/pip/pip.conf $APPDATA/pip/pip.ini"),
    ("pip", "UV_CONFIG_FILE", "$XDG_CONFIG_HOME/uv/uv.toml $APPDATA/uv/uv.toml"),
)
_USUAL_FOLDERS = {
    "XDG_CONFIG_HOME": ".config",
    "CARGO_HOME": ".cargo",
    "CODEX_HOME": ".codex",
    "CLAUDE_CONFIG_DIR": ".claude",
}
_SECRET_WORDS = (
    r"token(?![a-z]|_(limit|count))|secret|passw(or)?d|passphrase|credentials?$|api_?key(?!helper)|webhook"
    r"|[_.-](key|key_id|key_base|pass|pwd|pat|auth|dsn|cookie)$|^ssh_auth_sock$|private_?key|extraheader|authorization"
)
_SECRET_NAME = re.compile(_SECRET_WORDS, re.IGNORECASE)
_URL_LOGIN = re.compile(r"(?<=://)(?:[^/\s:@]*:[^/\s@]+|[\w-]{20,})@")
_SETTING = re.compile(
    r"""(?:^|[\s{,;"'<:])(?:set +(?:-\w+ +)*([\w.-]+) +|([\w.-]+)["']? *[=:>] *)(?=["']?[^\s"'$<{\[])"""
)
_SOURCED = re.compile(r"""(?:^|[\s;&])(?:source|\.) +["']?(?:~|\$HOME|\$\{HOME\})(/[^\s"';]+)""")
_MIRROR_VARIABLE = re.compile(r"(?i)(https?|all)_proxy|goproxy|(pip|uv)_.*index.*|npm_config_registry")
_LARGEST_SETTINGS = 2**20


@dataclass(frozen=True)
class Credentials:
    """What is kept from one run."""

    files: tuple[Path, ...] = ()  # their links are resolved, and all but a database's log exist
    clean_settings: Mapping[str, str] = field(default_factory=dict)  # the text of each copy, by its tool's variable
    revealed: tuple[str, ...] = ()
    has_network: bool = False

    def keeps_back(self, name: str, value: str) -> bool:
        """Return True for a variable that the run must not get. With the network, it gets its mirror's log-in."""
        if name in self.revealed or (self.has_network and _MIRROR_VARIABLE.fullmatch(name)):
            return False
        return bool(_SECRET_NAME.search(name) or _URL_LOGIN.search(value))


def find_credentials(
    environ: Mapping[str, str], profiles: Iterable[Path], revealed: Sequence[str], *, has_network: bool
) -> Credentials:
    """Return the credentials on this machine, less those that the operator gave back. `profiles` are Hermes's."""
    home = home_in(environ)
    folders = _folders(home, environ)
    found = [path for name in FILES.keys() - {*revealed, "hermes"} for path in _existing(FILES[name], home, folders)]
    for profile in profiles if "hermes" not in revealed else ():
        found += _existing(FILES["hermes"], home, {"PROFILE": str(profile)})
    if "shell" not in revealed:
        sourced = (home / name[1:] for path in shell_files(home) for name in _SOURCED.findall(_text_of(path)))
        found += (path for path in sourced if _exports_a_secret(_text_of(path)))
    clean_settings = {}
    for name, variable, usual in _SETTINGS:
        paths = (
            [] if name in revealed else list(_existing(f"${variable}" if variable in folders else usual, home, folders))
        )
        text = "\n".join(map(_text_of, paths if name == "git" else paths[-1:]))
        if (clean := _cleaned(text, keeps_mirror=has_network and name != "git")) != text:
            found, clean_settings[variable] = [*found, *paths], clean
    # A database's newest rows are in its log, which exists only while it is open. Its index holds none.
    found = [path for path in found if not path.name.endswith("-shm")]
    found += [Path(f"{os.path.realpath(path)}-wal") for path in found if path.suffix in (".sqlite", ".db")]
    given_back = [Path(os.path.realpath(name)) for name in revealed if os.path.isabs(name)]
    files = (piece for path in found for piece in except_for(Path(os.path.realpath(path)), given_back))
    return Credentials(tuple(sorted(set(files))), clean_settings, tuple(revealed), has_network)


def except_for(path: Path, given_back: Sequence[Path]) -> list[Path]:
    """Return `path`, or all in it but what is given back. No sandbox can open a file inside a denied folder."""
    within = [one for one in given_back if is_within(one, path)]
    if not within:
        return [path]
    inside = list(path.iterdir()) if path.is_dir() and not any(is_within(path, one) for one in within) else []
    return [piece for entry in inside if not entry.is_symlink() for piece in except_for(entry, within)]


def home_in(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("USERPROFILE" if os.name == "nt" else "HOME") or Path.home())


def shell_files(home: Path) -> list[Path]:
    """Return the start-up files of bash and zsh, whether or not they exist."""
    return [home / name[2:] for name in _SHELL_FILES.split()]


def paths_named(patterns: str, home: Path, environ: Mapping[str, str]) -> list[Path]:
    """Return the paths that are spelled as in FILES, whether or not they exist."""
    return [path for pattern in patterns.split() for path in _spelled(pattern, home, _folders(home, environ))]


def _folders(home: Path, environ: Mapping[str, str]) -> dict[str, str]:
    usual = {name: str(home / folder) for name, folder in _USUAL_FOLDERS.items()}
    return usual | {name: value for name, value in environ.items() if value}


def _spelled(pattern: str, home: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    first, slash, rest = pattern.partition("/")
    tops = [str(home)] if first == "~" else variables.get(first[1:], "").split(os.pathsep)
    for top in filter(os.path.isabs, tops):
        yield from map(Path, glob.glob(glob.escape(top) + slash + rest) if "*" in rest else [top + slash + rest])


def _existing(patterns: str, home: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    for pattern in patterns.split():
        for path in filter(os.path.exists, _spelled(pattern.removesuffix("?"), home, variables)):
            is_wanted = not pattern.endswith("?") or _holds_a_secret(_text_of(path))
            if is_wanted and not path.is_char_device():  # a history is often a link to /dev/null
                yield path


def _text_of(path: Path) -> str:
    with contextlib.suppress(OSError):
        if path.is_file():
            with path.open(encoding="utf-8-sig", errors="replace") as file:
                return file.read(_LARGEST_SETTINGS)
    return ""


def _holds_a_secret(text: str) -> bool:
    names = (name for found in _SETTING.findall(text) for name in found)
    return bool(_URL_LOGIN.search(text)) or any(map(_SECRET_NAME.search, filter(None, names)))


def _exports_a_secret(text: str) -> bool:
    """A tool's own start-up script, such as nvm's, has such words too, but exports no value under them."""
    return any(_holds_a_secret(line) for line in text.splitlines() if re.match(r"export |[A-Z_]+=", line))


def _cleaned(text: str, *, keeps_mirror: bool) -> str:
    """Return settings without their secrets. `keeps_mirror` spares what a download from the person's mirror needs."""
    # The token for npm's own registry can publish, and no download needs it.
    registries = re.findall(r"(?m)^\s*(?:@\S+:)?registry\s*=\s*[\"']?([^\s\"']+)", text) if keeps_mirror else []
    mirrors = tuple(f"//{urlsplit(url).netloc}/" for url in registries if "npmjs" not in url)
    lines = text.splitlines(keepends=True)
    kept = (one for one in lines if one.strip().startswith(mirrors) or not _holds_a_secret(_URL_LOGIN.sub("", one)))
    return "".join(kept) if keeps_mirror else _URL_LOGIN.sub("", "".join(kept))
