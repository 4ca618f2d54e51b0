import numpy as np

from nbspam.model.names import NewNames, join_names, name_keys, split_names
from nbspam.model.state import Model
from nbspam.settings import Settings

# More than are copied at once, and of many lengths.
NAMES = [b"word%d" % (number**3) for number in range(25_000)]


def keys_of(names):
    return np.sort(name_keys(names))


def test_each_counted_name_is_stored_once_in_the_order_of_its_key():
    model, names, counted = Model(Settings()), NewNames(keys_of([])), NAMES[100:]
    for batch in (NAMES[:20_000], [], NAMES[10_000:]):
        names.note(join_names(batch))
    names.store(model, keys_of(counted))
    assert name_keys(split_names(bytes(model.names))).tolist() == keys_of(counted).tolist()


def test_a_later_run_adds_new_names_and_drops_those_that_are_no_longer_counted():
    model, names = Model(Settings()), NewNames(keys_of([]))
    names.note(b"kept\ngone\n")
    names.store(model, keys_of([b"kept", b"gone"]))
    names.note(b"kept\nnew\n")
    names.store(model, keys_of([b"kept", b"new"]))
    assert bytes(model.names) == b"kept\nnew\n"
