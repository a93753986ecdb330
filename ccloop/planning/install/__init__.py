"""The skill and the slash commands that let an agent call ccloop."""
