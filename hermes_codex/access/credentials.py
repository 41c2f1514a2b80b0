"""The person's own credentials, which no run gets: the one list of their files, and of the names that mark a secret."""

from __future__ import annotations

import contextlib
import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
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
    "pip": "~/.pypirc $XDG_CONFIG_HOME/pypoetry/auth.toml ~/.local/share/uv/credentials "
    "~/.condarc? $CONDARC? $XDG_CONFIG_HOME/conda/*condarc?",
    "packages": "$CARGO_HOME/credentials* ~/.gem/credentials ~/.local/share/gem/credentials ~/.m2/settings*.xml? "
    "~/.gradle/gradle.properties? ~/.nuget/NuGet/NuGet.Config? $XDG_CONFIG_HOME/composer/auth.json",
    "databases": "~/.pgpass ~/.my.cnf ~/.mylogin.cnf",
    "keyring": "~/.local/share/keyrings ~/.local/share/kwalletd ~/.local/share/python_keyring",
    "browsers": "~/.mozilla $XDG_CONFIG_HOME/google-chrome $XDG_CONFIG_HOME/chromium $XDG_CONFIG_HOME/BraveSoftware "
    "$XDG_CONFIG_HOME/microsoft-edge ~/Library/Application*Support/Google/Chrome ~/Library/Application*Support/Firefox "
    "$APPDATA/Mozilla",
    "shell": f"~/.*_history ~/.env? ~/.envrc? ~/.secrets* {_SHELL_FILES.replace(' ', '? ')}? "
    "~/.bash_aliases? ~/.*rc.d/*? ~/.profile.d/*? $ZDOTDIR/.z*? ~/.oh-my-zsh/custom/*.zsh? $ZSH_CUSTOM/*.zsh? "
    "$XDG_CONFIG_HOME/fish/*.fish? $XDG_CONFIG_HOME/fish/conf.d/*? ~/.local/share/fish/fish_history $HISTFILE "
    "$XDG_CONFIG_HOME/environment.d/*? ~/.pam_environment?",
    "codex": "$CODEX_HOME/auth.json* $CODEX_HOME/.credentials.json* $CODEX_HOME/.env* $CODEX_HOME/secrets "
    "$CODEX_HOME/*config.toml*? $CODEX_HOME/shell_snapshots $CODEX_HOME/*sessions $CODEX_HOME/*.jsonl "
    "$CODEX_HOME/*.sqlite* $CODEX_HOME/log",
    "claude": "$CLAUDE_CONFIG_DIR/.credentials.json* ~/.claude.json* $CLAUDE_CONFIG_DIR/.claude.json* "
    "$CLAUDE_CONFIG_DIR/settings*.json*? $CLAUDE_CONFIG_DIR/backups $CLAUDE_CONFIG_DIR/projects "
    "$CLAUDE_CONFIG_DIR/history.jsonl $XDG_CONFIG_HOME/anthropic",
    "hermes": "$PROFILE/auth* $PROFILE/.*oauth* $PROFILE/*token* $PROFILE/config.yaml*? $PROFILE/*.db* "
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
    r"|(?<!^git_config)[_.-](key|key_id|key_base|pass|pwd|pat|auth|dsn|cookie)(_?\d+)?$|^ssh_auth_sock$|^sshpass$"
    r"|private_?key|extraheader|authorization"
)
_SECRET_NAME = re.compile(_SECRET_WORDS, re.IGNORECASE)
_URL_LOGIN = re.compile(r"(?<=://)(?:[^/\s:@]*:[^/\s@]+|[\w-]{20,})@")
_SETTING = re.compile(
    r"""(?:^|[\s{,;"'<:])(?:set +(?:-\w+ +)*([\w.-]+) +|([\w.-]+)["']? *[=:>] *)(?=["']?[^\s"'$<{\[])"""
)
_SOURCED = re.compile(r"""(?:^|[\s;&])(?:source|\.) +["']?(?:~|\$HOME|\$\{HOME\})(/[^\s"';]+)""")
_MIRROR_VARIABLE = re.compile(r"(?i)(https?|all)_proxy|goproxy|(pip|uv)_.*index.*|npm_config_registry")
_ASSIGNED = re.compile(r"""(?m)^\s*(?:export +)?([A-Z_]+)=["']?([~$/][^"'\n;]*)""")
_INCLUDED = re.compile(r"""(?im)^([ \t]*path[ \t]*=[ \t]*)"?([^"\n;#]*[^"\s;#])"?""")
_NETRC_ENTRY = re.compile(r"""\bmachine\s+(\S+)(?:\s+(?:login|password|account)\s+(?:"[^"]*"|\S+))+""")
_LARGEST_SETTINGS, _DEEPEST_INCLUDE = 2**20, 5


@dataclass(frozen=True)
class Credentials:
    """What is kept from one run."""

    files: tuple[Path, ...] = ()  # their links are resolved, and all but a database's log exist
    clean_settings: Mapping[str, str] = field(default_factory=dict)  # the text of each copy, by its tool's variable
    revealed: tuple[str, ...] = ()
    has_network: bool = False
    online_settings: Mapping[str, str] = field(default_factory=dict)  # those copies with the mirror's log-in
    clean_includes: Mapping[str, str] = field(default_factory=dict)  # what git's copy includes, by file name

    def with_network(self) -> Credentials:
        """Return what is kept from a command that has the network, and so needs its mirror's and proxy's log-in."""
        return replace(self, clean_settings={**self.clean_settings, **self.online_settings}, has_network=True)

    def copies_in(self, folder: Path) -> tuple[dict[str, str], dict[Path, bytes]]:
        """Return the variables that lead tools to clean copies of their settings in a folder, and those files."""
        paths = {variable: folder / f"{variable.lower()}.conf" for variable in self.clean_settings}
        files = {path: self.clean_settings[variable].encode() for variable, path in paths.items()}
        files |= {folder / name: text.encode() for name, text in self.clean_includes.items()}
        return {variable: str(path) for variable, path in paths.items()}, files

    def keeps_back(self, name: str, value: str) -> bool:
        """Return True for a variable that the run must not get. With the network, it gets its mirror's log-in."""
        if name in self.revealed or (self.has_network and _MIRROR_VARIABLE.fullmatch(name)):
            return False
        return bool(_SECRET_NAME.search(name) or _URL_LOGIN.search(value))


def find_credentials(
    environ: Mapping[str, str], profiles: Iterable[Path], revealed: Sequence[str], exports: Mapping[str, str]
) -> Credentials:
    """Return the credentials on this machine, less those that the operator gave back.

    `profiles` are Hermes's. `exports` are those of the person's shell, if it has been asked.
    """
    home = home_in(environ)
    start_up = _start_up_files(home)
    ours = _folders(home, environ)
    theirs = _folders(home, {**environ, **_assigned_in(start_up.values(), home), **exports})
    places = " ".join(FILES[name] for name in FILES.keys() - {*revealed, "hermes"})
    differing = {name for name, _ in ours.items() ^ theirs.items()}
    moved = " ".join(one for one in places.split() if _variable_in(one) in differing) if differing else ""
    found = [*_existing(places, home, ours), *_existing(moved, home, theirs)]
    for profile in profiles if "hermes" not in revealed else ():
        found += _existing(FILES["hermes"], home, {"PROFILE": str(profile)})
    if "shell" not in revealed:
        found += (path for path, text in start_up.items() if _exports_a_secret(text))
    settings = _ToolSettings(home, theirs, revealed)
    found += settings.hidden
    # A database's newest rows are in its log, which exists only while it is open. Its index holds none.
    found = [path for path in found if not path.name.endswith("-shm")]
    found += [Path(f"{os.path.realpath(path)}-wal") for path in found if path.suffix in (".sqlite", ".db")]
    given_back = [Path(os.path.realpath(name)) for name in revealed if os.path.isabs(name)]
    files = (piece for path in found for piece in except_for(Path(os.path.realpath(path)), given_back))
    hidden = tuple(sorted(set(files)))
    return Credentials(hidden, settings.clean, tuple(revealed), False, settings.online, settings.includes)


class _ToolSettings:
    """The settings of git, npm, pip and uv that hold a secret, and the text of their clean copies."""

    def __init__(self, home: Path, variables: Mapping[str, str], revealed: Sequence[str]) -> None:
        self._home, self.hidden = home, list[Path]()
        self.clean, self.online, self.includes = dict[str, str](), dict[str, str](), dict[str, str]()
        mirrors = [value for name, value in variables.items() if _MIRROR_VARIABLE.fullmatch(name)]
        for name, variable, usual in _SETTINGS:
            paths = list(_existing(f"${variable}" if variable in variables else usual, home, variables))
            if name != "git" and paths:
                mirrors.append(text := _text_of(paths[-1]))
                if name not in revealed and (clean := _cleaned(text, keeps_mirror=False)) != text:
                    self.hidden += paths
                    self.clean[variable], self.online[variable] = clean, _cleaned(text, keeps_mirror=True)
            elif name not in revealed:
                text = "\n".join(self._git_copy(path) for path in paths)
                if self.hidden:  # git comes first, so these are its own
                    self.clean[variable] = text
        hosts = set(re.findall(r"https?://(?:[^/\s]*@)?([\w.-]+)", "\n".join(mirrors)))
        netrc = "" if "netrc" in revealed else "\n".join(map(_text_of, _existing(FILES["netrc"], home, variables)))
        if entries := [entry[0] for entry in _NETRC_ENTRY.finditer(netrc) if entry[1] in hosts]:
            self.online["NETRC"] = "\n".join(entries) + "\n"

    def _git_copy(self, path: Path, depth: int = 0) -> str:
        """Return one of git's files without its secrets, and with includes that hold from any folder."""

        def redirected(line: re.Match[str]) -> str:
            target, before = path.parent / re.sub(r"^~(?=/)", lambda _: str(self._home), line[2]), len(self.hidden)
            copy = self._git_copy(target, depth + 1) if depth < _DEEPEST_INCLUDE else ""
            if len(self.hidden) == before:
                return f'{line[1]}"{target.as_posix()}"'
            self.includes[name := f"git_include_{len(self.includes)}.conf"] = copy
            return line[1] + name

        text = _text_of(path)
        if (clean := _cleaned(text, keeps_mirror=False)) != text:
            self.hidden.append(path)
        sections = re.split(r"(?m)^(?=[ \t]*\[)", clean)
        return "".join(
            _INCLUDED.sub(redirected, one) if one.lstrip().lower().startswith("[include") else one for one in sections
        )


def moves_a_credential(exports: Iterable[str]) -> bool:
    """Return True if one of these variables says where a credential is, or names a mirror."""
    places = " ".join([*FILES.values(), *(f"${variable} {usual}" for _, variable, usual in _SETTINGS)])
    names = set(map(_variable_in, places.split()))
    return any(name in names or _MIRROR_VARIABLE.fullmatch(name) for name in exports)


def _variable_in(pattern: str) -> str:
    return pattern.partition("/")[0].strip("$?")


def _start_up_files(home: Path) -> dict[Path, str]:
    """Return the text of the shell's start-up files, and of all that they source from the home, at any depth."""
    texts, waiting = dict[Path, str](), shell_files(home)
    while waiting:
        if (path := Path(os.path.normpath(waiting.pop(0)))) not in texts:
            texts[path] = _text_of(path)
            waiting += (home / name[1:] for name in _SOURCED.findall(texts[path]))
    return texts


def _assigned_in(scripts: Iterable[str], home: Path) -> dict[str, str]:
    """Return the variables that these scripts set to a plain path."""
    pairs = (pair for text in scripts for pair in _ASSIGNED.findall(text))
    paths = {name: re.sub(r"(?<![^:])~|\$HOME\b|\$\{HOME\}", lambda _: str(home), value) for name, value in pairs}
    return {name: path.strip() for name, path in paths.items() if "$" not in path}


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
    return [Path(name) for pattern in patterns.split() for name in _spelled(pattern, home, _folders(home, environ))]


def _folders(home: Path, environ: Mapping[str, str]) -> dict[str, str]:
    usual = {name: str(home / folder) for name, folder in _USUAL_FOLDERS.items()}
    return usual | {name: value for name, value in environ.items() if value}


def _spelled(pattern: str, home: Path, variables: Mapping[str, str]) -> Iterator[str]:
    """Yield the paths that a pattern names. Each task asks for hundreds, of which few exist, so they stay strings."""
    first, slash, rest = pattern.partition("/")
    for top in [str(home)] if first == "~" else variables.get(first[1:], "").split(os.pathsep):
        if not (top and os.path.isabs(top)):
            continue
        if "*" not in rest:
            yield top + slash + rest
        elif os.path.isdir(os.path.dirname(top + slash + rest.partition("*")[0])):
            yield from glob.glob(glob.escape(top) + slash + rest)


def _existing(patterns: str, home: Path, variables: Mapping[str, str]) -> Iterator[Path]:
    for pattern in patterns.split():
        for path in map(Path, filter(os.path.exists, _spelled(pattern.removesuffix("?"), home, variables))):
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
    """Return True if a script sets a secret. A tool's own, such as nvm's, has such words too, but not as variables."""
    return any(_holds_a_secret(line) for line in text.splitlines() if re.match(r"export |[A-Z_]+=", line))


def _cleaned(text: str, *, keeps_mirror: bool) -> str:
    """Return settings without their secrets. `keeps_mirror` spares what a download from the person's mirror needs."""
    # The token for npm's own registry can publish, and no download needs it.
    registries = re.findall(r"(?m)^\s*(?:@\S+:)?registry\s*=\s*[\"']?([^\s\"']+)", text) if keeps_mirror else []
    mirrors = tuple(f"//{urlsplit(url).netloc}/" for url in registries if "npmjs" not in url)
    lines = text.splitlines(keepends=True)
    kept = (one for one in lines if one.strip().startswith(mirrors) or not _holds_a_secret(_URL_LOGIN.sub("", one)))
    return "".join(kept) if keeps_mirror else _URL_LOGIN.sub("", "".join(kept))
