"""One module a command. Each has `run(arguments) -> int`, and is imported only when it is used."""
