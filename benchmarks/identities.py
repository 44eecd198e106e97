"""Made-up people with names, birth dates and addresses, and copies of them with typing errors."""

import numpy as np
import pandas as pd

FIELDS = ("given_name", "surname", "birth_date", "postcode", "street", "town")
_SYLLABLES = [c + v + end for c in "bcdfghjklmnprstvw" for v in "aeiou" for end in ("", "n", "l")]


def identities(people: int, seed: int = 0, household: float = 1.0) -> pd.DataFrame:
    """`household` is the mean number of people who share a surname and an address."""
    rng = np.random.default_rng(seed)

    def words(distinct: int, size: int) -> np.ndarray:
        parts = rng.choice(_SYLLABLES, (3, distinct)).astype(object)
        return (parts[0] + parts[1] + parts[2])[ranks(distinct, size)]

    def ranks(distinct: int, size: int) -> np.ndarray:
        weights = 1 / (np.arange(distinct) + 10)  # Zipf and Mandelbrot's law.
        return rng.choice(distinct, size, p=weights / weights.sum())

    homes = int(people / household)
    home = np.concatenate([np.arange(homes), rng.integers(homes, size=people - homes)])
    area = rng.integers(3000, size=homes)
    born = np.datetime64("1930-01-01") + rng.integers(90 * 365, size=people)
    numbers = (1 + ranks(200, homes)).astype(str).astype(object)
    return pd.DataFrame(
        {
            "id": np.arange(people).astype(str),
            "given_name": words(3000, people),
            "surname": words(40_000, homes)[home],
            "birth_date": np.char.replace(born.astype(str), "-", ""),
            "postcode": (1000 + rng.permutation(9000))[area].astype(str)[home],
            "street": (numbers + " " + words(10_000, homes) + " road")[home],
            "town": words(20_000, 1000)[area // 3][home],
        }
    )


def mistyped(frame: pd.DataFrame, share: float, seed: int) -> pd.DataFrame:
    """This share of each field is wrong: mostly by one key stroke, else empty or another's."""
    rng, frame = np.random.default_rng(seed), frame.copy()
    for field in FIELDS:
        cells = frame[field].to_numpy(object, copy=True)
        keys = "0123456789" if field in ("birth_date", "postcode") else "abcdefghiklmnoprstuvwy"
        for row in np.flatnonzero(rng.random(len(cells)) < share):
            text, (how, where, key, other) = cells[row], rng.integers(10**9, size=4)
            at, typed = where % (len(text) - 1), keys[key % len(keys)]
            cells[row] = (
                text[:at] + typed + text[at + 1 :],
                text[: at + 1] + typed + text[at + 2 :],
                text[:at] + text[at + 1] + text[at] + text[at + 2 :],
                text[:at] + text[at + 1 :],
                text[:at] + typed + text[at:],
                "",
                cells[other % len(cells)],
            )[how % 7]
        frame[field] = cells
    swapped = rng.random(len(frame)) < share / 5
    names = ["given_name", "surname"]
    frame.loc[swapped, names] = frame.loc[swapped, names[::-1]].to_numpy()
    return frame
