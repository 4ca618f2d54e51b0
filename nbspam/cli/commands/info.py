"""nbspam info"""

import os

from nbspam.cli import options as shared
from nbspam.cli.descriptions import outlook
from nbspam.cli.output import print_json
from nbspam.errors import printable
from nbspam.model.file import model_path, read_model
from nbspam.model.log import MessageLog
from nbspam.scoring.figures import Figures, in_training, lately
from nbspam.settings import HAM, SPAM

EXAMPLES = ["--json"]


def command(model: shared.ModelFile = None, as_json: shared.Json = False) -> None:
    path = model_path(model)
    log = MessageLog(stored := read_model(path))
    ham_threshold, spam_threshold = stored.thresholds()
    fields: dict[str, object] = {
        "path": path,
        "bytes": os.path.getsize(path),
        "format_version": stored.stored_format,
        "feature_set_version": stored.feature_set_version,
        "messages": stored.message_counts(),
        "vocabulary": len(stored.features_in_use()),
        "settings": vars(stored.settings),
        "thresholds": {"ham": ham_threshold, "spam": spam_threshold},
        "set_aside": sum(record.is_doubted() for record in log.records.values()),
    }
    if stored.base:
        fields |= {"base": stored.statistics.base_path, "base_messages": stored.base.message_counts()}
    labelling = stored.labelling
    if as_json:
        figures = {"recent": _figure_fields(lately(stored, log)), "tested": _figure_fields(in_training(stored))}
        remembered = {"roles": labelling.roles, "paths": labelling.paths, "by_folder": labelling.by_folder}
        print_json(fields | remembered | figures | {"libraries": stored.libraries})
        return
    for name, value in fields.items():
        if isinstance(value, dict):
            parts = [(key.replace("_", "-"), part) for key, part in value.items() if part is not None]
            value = ", ".join(f"{key} {f'{part:.4g}' if isinstance(part, float) else part}" for key, part in parts)
        print(f"{name.replace('_', ' ').capitalize() + ':':21}{printable(str(value))}")
    told = [f"--role {name}={label}" for name, label in labelling.roles.items()] + ["--by-folder"] * labelling.by_folder
    told += [
        f"--{label} {path}" if label in (HAM, SPAM) else f"--class {label}={path}"
        for path, label in labelling.paths.items()
    ]
    for option in told:
        print(f"{'Remembered:':21}{printable(option)}")
    print(outlook(stored, log))


def _figure_fields(figures: Figures | None) -> dict[str, object] | None:
    if figures is None:
        return None
    caught, false_alarms, presumed = figures
    return {
        "spam": caught.whole,
        "caught": caught.part,
        "catch_interval": caught.interval(),
        "presumed_missed": presumed,
        "ham": false_alarms.whole,
        "false_alarms": false_alarms.part,
        "false_alarm_interval": false_alarms.interval(),
    }
