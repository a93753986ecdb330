"""What Codex and Gemini share: one process for each turn, a prompt on its input and JSON events on its output."""
