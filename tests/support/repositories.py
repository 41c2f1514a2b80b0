"""Making and editing the repositories of a workspace that holds several."""

from tests.support.checkout import TEN

ONE_MORE = ("changed", 1, 0)


def repository(folder, path, **files):
    made = folder.at(path)
    made.git("init", "-b", "main")
    made.commit(**files or {"a": TEN})
    return made


def edit(folder, *paths):
    for path in paths:
        folder.write(path, (folder.root / path).read_text() + "more\n")
