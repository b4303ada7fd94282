"""A Claude Code hook that only stores each prompt and each final reply. See docs/guides/mcp.md.

    python mcp_hook.py --db ~/memory.db --user ada

Its arguments are those of `corecall add`. For recall and tool calls too, use `corecall connect`.
"""

import sys

from corecall.cli import main

sys.argv[1:1] = ["hook", "--words-only"]
main()
