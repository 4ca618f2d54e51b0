"""nbspam's features as a scikit-learn transformer."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Self

import numpy as np
from scipy import sparse

from nbspam.bayes.arrays import Array
from nbspam.bayes.estimators import NotFittedError, Transformer
from nbspam.features.extractor import FeatureSpec, NamingExtractor
from nbspam.mail.message import Message
from nbspam.settings import Settings

# A vocabulary, and the two encodings of a message over it: a row of counts and a sequence of indices.


class Vocabulary:
    """Features, numbered from 0."""

    def __init__(self, features: Iterable[str]) -> None:
        self.features = list(features)
        self.index = {feature: index for index, feature in enumerate(self.features)}

    def indices(self, features: Iterable[str]) -> list[int]:
        """The features in their order, leaving out those that the vocabulary lacks."""
        return [self.index[feature] for feature in features if feature in self.index]


def count_matrix(documents: Iterable[Iterable[int]], width: int | None = None) -> sparse.csr_matrix:
    """How often each document has each index."""
    indices, counts, starts = array("q"), array("i"), array("q", [0])
    for occurrences in map(Counter, documents):
        indices.extend(occurrences)
        counts.extend(occurrences.values())
        starts.append(len(indices))
    shape = len(starts) - 1, max(indices, default=-1) + 1 if width is None else width
    return sparse.csr_matrix((counts, indices, starts), shape=shape).sorted_indices()


def vectorize(
    documents: Iterable[Iterable[str]], min_df: int = 1, max_size: int | None = None, binary: bool = False
) -> tuple[Vocabulary, sparse.csr_matrix]:
    """Keep the features of at least `min_df` documents, and of those the `max_size` that are in most."""
    columns: dict[str, int] = {}
    matrix = count_matrix([columns.setdefault(feature, len(columns)) for feature in each] for each in documents)
    frequencies = matrix.getnnz(axis=0).tolist()
    kept = [feature for feature, column in columns.items() if frequencies[column] >= min_df]
    if max_size is not None:
        kept = sorted(kept, key=lambda feature: (-frequencies[columns[feature]], feature))[:max_size]
    vocabulary = Vocabulary(sorted(kept))
    matrix = matrix[:, [columns[feature] for feature in vocabulary.features]].sorted_indices()
    return vocabulary, matrix.sign() if binary else matrix


# The transformer.

Documents = Iterable[str | bytes]


class Vectorizer(Transformer):
    """Turns texts or raw messages into a sparse matrix of counts. The arguments are the options of `nbspam vectorize`.

    `vocabulary_` maps each feature's name to its column.
    """

    vocabulary_: dict[str, int]

    def __init__(
        self,
        *,
        features: str = Settings.features,
        stemmer: str = Settings.stemmer,
        min_df: int = Settings.min_df,
        max_features: int | None = Settings.max_features,
        binary: bool = False,
    ) -> None:
        self.features = features
        self.stemmer = stemmer
        self.min_df = min_df
        self.max_features = max_features
        self.binary = binary

    def fit(self, X: Documents, y: object = None) -> Self:
        """Choose the vocabulary."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Documents, y: object = None) -> sparse.csr_matrix:
        settings = Settings(
            features=self.features, stemmer=self.stemmer, min_df=self.min_df, max_features=self.max_features
        )
        spec = FeatureSpec(settings.features, settings.stemmer)
        vocabulary, matrix = vectorize(_feature_names(X, spec), settings.min_df, settings.max_features, self.binary)
        if not vocabulary.features:
            raise ValueError(f"empty vocabulary: no feature is in {self.min_df} of the {matrix.shape[0]} documents")
        self.vocabulary_, self._spec = vocabulary.index, spec
        return matrix

    def transform(self, X: Documents) -> sparse.csr_matrix:
        """A row for each document. Features that `fit` did not keep are left out."""
        columns = self._columns()
        known = ([columns[name] for name in names if name in columns] for names in _feature_names(X, self._spec))
        matrix = count_matrix(known, len(columns))
        return matrix.sign() if self.binary else matrix

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Each column's name."""
        return np.array(list(self._columns()), dtype=object)

    def _columns(self) -> dict[str, int]:
        if not hasattr(self, "vocabulary_"):
            raise NotFittedError("call fit before using this Vectorizer")
        return self.vocabulary_


def _feature_names(documents: Documents, spec: FeatureSpec) -> Iterator[list[str]]:
    if isinstance(documents, str | bytes):
        raise ValueError("expected a list of documents, not one; put it in brackets")
    # Going through a data frame gives its columns' names.
    if getattr(documents, "ndim", 1) != 1:
        raise ValueError("expected one column of documents, not a table; choose the column, as in table['text']")
    extractor = NamingExtractor(spec)
    for position, document in enumerate(documents):
        if not isinstance(document, str | bytes | bytearray | memoryview):
            raise ValueError(f"document {position} is {document!r:.40}, not str or bytes; drop or fill missing values")
        yield extractor.names(Message(document if isinstance(document, str) else bytes(document)))
