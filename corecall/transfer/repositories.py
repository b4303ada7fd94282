"""The scope of a coding agent's work: the path of the repository that its folder is in."""

import os
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from corecall.memory.records.values import MAX_NAME

# Claude Code makes its worktrees here, and deletes them when their work is done.
_OWN_WORKTREE = re.compile(r"[/\\]\.claude[/\\]worktrees[/\\].*")


@lru_cache(maxsize=256)
def repository(folder: str) -> str | None:
    """The main working tree, for any subfolder or worktree. None unless `folder` is a full path.

    A folder that is in no repository, or is another machine's, is its own scope.
    """
    folder = _OWN_WORKTREE.sub("", folder)
    if not (folder.startswith("/") or PureWindowsPath(folder).is_absolute()):
        return None
    with suppress(OSError, ValueError):  # A log may name any path, even one that cannot be read.
        if Path(folder).is_absolute():
            path = Path(os.path.realpath(folder))
            roots = (root for root in (path, *path.parents) if (root / ".git").exists())
            # A home folder that is kept in Git does not make all that is in it one project.
            root = next((root for root in roots if root != Path.home()), None)
            folder = str(_main_tree(root) if root else path)
    return folder[-MAX_NAME:]


def _main_tree(root: Path) -> Path:
    """In a worktree `.git` is a file, which leads to the repository that the worktrees share."""
    link = root / ".git"
    if not link.is_file():
        return root
    private = root / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
    if not (private / "commondir").is_file():  # It is a submodule, and a repository of its own.
        return root
    shared = (private / os.fsdecode((private / "commondir").read_bytes()).strip()).resolve()
    return shared.parent if shared.name.startswith(".") else shared
