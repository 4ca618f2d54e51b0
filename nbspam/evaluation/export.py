"""Mail as a vocabulary, a sparse matrix and labels, for other tools."""

import json
from collections.abc import Iterator
from pathlib import Path

from scipy.sparse import save_npz

from nbspam.errors import NbspamError, printable
from nbspam.features.extractor import FeatureSpec, NamingExtractor
from nbspam.features.vectorizer import Vocabulary, vectorize
from nbspam.model.names import feature_names
from nbspam.model.state import Model
from nbspam.settings import Settings
from nbspam.stores.sources import Sources


def export(sources: Sources, settings: Settings, binary: bool, folder: Path) -> tuple[int, int]:
    """Write the files, and return the matrix's shape."""
    extractor = NamingExtractor(FeatureSpec(settings.features, settings.stemmer))
    columns: dict[str, list[str]] = {"labels": [], "paths": []}

    def documents() -> Iterator[list[str]]:
        for message, entry, found_in in sources.read():
            columns["labels"].append(found_in.label)
            columns["paths"].append(printable(entry.location))
            yield extractor.names(message)

    vocabulary, matrix = vectorize(documents(), settings.min_df, settings.max_features, binary)
    columns["vocabulary"] = [printable(feature) for feature in vocabulary.features]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        save_npz(folder / "matrix.npz", matrix)
        for name, lines in columns.items():
            (folder / f"{name}.txt").write_text("\n".join([*lines, ""]), "utf-8")
        (folder / "settings.json").write_text(json.dumps({"features": settings.features, "stemmer": settings.stemmer}))
    except OSError as fault:
        raise NbspamError(f"cannot write to {folder}: {fault.strerror}; give --output another folder") from None
    return matrix.shape[0], matrix.shape[1]


def read_export(path: Path) -> tuple[Vocabulary, Settings]:
    """The vocabulary of an export, given its folder or its vocabulary.txt, and the settings that made it."""
    file = path / "vocabulary.txt" if path.is_dir() else path
    settings = file.with_name("settings.json")
    try:
        features = [line.strip() for line in file.read_text("utf-8-sig").split("\n") if line.strip()]
        options = json.loads(settings.read_text("utf-8-sig")) if settings.exists() else {}
        return Vocabulary(features), Settings(**options)
    except (OSError, ValueError, TypeError) as fault:
        cause = getattr(fault, "strerror", None) or fault
        raise NbspamError(f"cannot read the vocabulary {path}: {cause}; make one with `nbspam vectorize`") from None


def model_vocabulary(model: Model) -> Vocabulary:
    """The features that a model uses, numbered as an export of them would be."""
    if model.kind.measures:
        raise NbspamError(f"a {model.settings.kind} model has no vocabulary; give --vocabulary from `nbspam vectorize`")
    return Vocabulary(map(printable, sorted(feature_names(model, model.features_in_use().tolist()))))
