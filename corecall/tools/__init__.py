"""Ready-made tools, with which a model searches and keeps one user's memory."""

from corecall.tools.toolset import Tools

__all__ = ["Tools"]
