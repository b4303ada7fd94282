"""Memory for a coding agent, through the hooks of its host: Claude Code or Codex."""
