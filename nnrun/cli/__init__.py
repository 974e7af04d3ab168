"""The command line: a thin file for each command, and the only Typer and Rich."""
