"""Messages to counts: normalising, stemming, features, vocabulary and sparse matrices."""
