"""A second parser, for the plain forms of the commands that agents and cron start all day.

typer takes 0.15 s to start: three times all of `classify`, and half of a `train` that finds nothing new.
"""

# For each command: its options that take a value, and its flags, with the parameter that each one sets.
_OPTIONS = {
    "classify": ({"--model": "model", "--base": "base"}, {"--exit-status": "exit_status"}),
    "learn": ({"--model": "model", "--base": "base", "--as": "label"}, {"--json": "as_json"}),
    "forget": ({"--model": "model"}, {"--json": "as_json"}),
    "score": ({"--model": "model"}, {"--json": "as_json"}),
    "train": ({"--model": "model"}, {}),
}


def parse(arguments: list[str]) -> dict[str, object] | None:
    """The command's parameters, or None for anything that needs the full parser."""
    if not arguments or (command := arguments[0]) not in _OPTIONS:
        return None
    options, flags = _OPTIONS[command]
    paths: list[str] = []
    parameters: dict[str, object] = {}
    rest = iter(arguments[1:])
    for argument in rest:
        name, equals, value = argument.partition("=")
        if name in options and (value := value if equals else next(rest, "")):
            parameters[options[name]] = value
        elif argument in flags:
            parameters[flags[argument]] = True
        elif argument.startswith("-"):
            return None
        else:
            paths.append(argument)
    if command == "classify":
        return None if paths else parameters
    if command == "train" and not paths:
        return None
    return parameters | {"paths": paths} if command != "learn" or "label" in parameters else None
