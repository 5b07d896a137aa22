"""Keyword, path, content, version and task triggers for microagents."""
