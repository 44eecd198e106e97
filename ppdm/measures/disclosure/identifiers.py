"""Find columns that name a person outright, which no noise would protect.

- A copy of the ID: equal in 80% of the rows sampled, by its letters and digits or its digits.
- E-mail addresses: one anywhere in the column.
- Phone and other personal numbers: their usual written forms; many whole numbers of one
  length, from 9 digits; from 7 under a heading such as "phone". One international or North
  American number among words is enough.
- IDs that repeat, as in a table of events: any codes under a heading such as "patient" or "mrn";
  under any heading, many UUIDs, hashes, or serial numbers with one prefix.
- Names: a heading such as "surname", or mostly distinct pairs of capitalised words.
- Nearly unique text: distinct in 90% of at least ten rows, or mostly seen once or twice.
"""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.names import find_column
from ppdm.common.data.cells import flags, matches
from ppdm.common.data.dataset import Dataset
from ppdm.common.data.table import Categories, Floats, Numbers, Positions

_MIN_PEOPLE = 10
"""Below this, any column's values may all differ."""
_PROBE_ROWS = 2_000
_REPEATED_IDS = (
    "holds personal IDs that repeat (in a table of events, --id with --per-person makes one row "
    "for each person)"
)

_EMAIL = r"[\pL\pN_.+'-]+@[\pL\pN-]+(\.[\pL\pN-]+)*\.\pL{2,}"
_PHONE = (
    r"(\+|00)[1-9]([ ()./-]{0,3}\d){7,14}"  # international
    r"|\(?0[1-9]([ ()./-]{0,3}\d){7,11}"  # with a trunk prefix
    r"|(1[ .-]?)?\(?\d{3}\)?[ .-]{0,2}\d{3}[ .-]\d{4}( ?(x|ext\.?) ?\d+)?"  # North American
)
_PHONE_IN_WORDS = r"\pL.*(\+[1-9]([ ()./-]{0,3}\d){8,14}|[ :]\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}\b)"
_DIGIT_GROUPS = r"[+(]*\d([ ()./-]{0,3}\d){6,14}"
_MEASUREMENT = r"[1-2]?\d\d ?/ ?1?\d\d( ?mm ?Hg)?|[0-2]?\d:[0-5]\d(:[0-5]\d)?( ?[AaPp][Mm])?"
"""Blood pressures and clock times seldom repeat in a small table, and name nobody."""
_NAME_WORD = r"\p{Lu}[\pL'’.-]*"
_FULL_NAME = (
    rf"{_NAME_WORD},?( (van|von|de[lnr]?|da|di|la|bin|al|{_NAME_WORD})){{0,3}} {_NAME_WORD}"
)

# Headings are compared in lower case, with a space between words.
_PERSON = (
    "first|last|middle|given|family|full|maiden|sur|fore|nick|user|f|l|patient|customer|client"
    "|employee|person|member|student|contact|holder|owner|mother|father|spouse|doctor|legal"
    "|pat|pt|cust|emp|child|parent|guardian|physician|applicant|respondent|participant|insured"
)
_NAME_HEADING = re.compile(
    rf"\b({_PERSON})+( s)? ?(names?|nm)\b|\bname (of (the )?)?({_PERSON})\b"
    r"|\b((vor|nach|familien|geburts)name|pr[eé]noms?|nom de (famille|naissance)|apellidos?"
    r"|cognome|voornaam|achternaam|sobrenome|(f[oö]r|e[ft]ter)na[mv]n|nazwisko|imię|příjmení"
    r"|(etu|suku)nimi|soyad[ıi]?|фамилия|отчество|фио|姓名|氏名|성명)\b"
)
_BARE_NAME_HEADING = re.compile(
    r"(names?|nom|nombre|nome|naam|na[mv]n|имя|名前|first|last|patient|customer|employee)( \d+)?"
)
_RELATIVE_HEADING = re.compile(r"\b(next of kin|emergency contact|guardian|spouse)\b")
_PHONE_HEADING = re.compile(
    r"phone|\b(tel|tlf|telefon\w*|tel[eé]fono|mobile?|m[oó]vil|cell|celular|fax|msisdn|handy)\b"
)
_AMOUNT_HEADING = re.compile(
    r"\b(count|bytes|bill|cost|price|amount|revenue|sales|income|salary|usage|volume)s?\b"
)
_POSTCODE_HEADING = re.compile(r"\b(zip|post(al)? ?code)")
_SUBJECT = (
    "patient|customer|client|employee|member|student|person|subject|participant|respondent"
    "|beneficiary|individual|user|pat|cust"
)
_PERSONAL_KEY_HEADING = re.compile(
    r"\b(ssn|mrn|bsn|pesel|passport|(kunden|personal|patienten|versicherten|person)(nummer|nr)"
    rf"|({_SUBJECT}|pt|emp|u?subj|bene|medical record|national|nhs)"
    r" ?(id|no|nr|nbr|num|number|key|ref|uu?id|guid|identifier))$"
    rf"|^({_SUBJECT}|pid|ptid)$"
)
_HASH = r"(?i)\{?[0-9a-f]{8}[0-9a-f-]*\}?"
_SERIAL = r"\pL[\pL_ /#-]*\d{3}[\d-]*"
_MIN_SERIALS = 20
_NUMBER_HEADING = re.compile(
    r"\b(id|ssn|mrn|nhs|passport|iban|social security|(account|card|policy) (no|nr|number))\b"
)


def refuse_identifiers(dataset: Dataset, kept: Collection[str]) -> None:
    """Stop unless each feature that looks like a direct identifier is named in `kept`."""
    allowed = {find_column(name, dataset.features) for name in kept}
    found = find_identifiers(dataset, skip=allowed)
    if not found:
        return
    reasons = "; ".join(f"{name!r} {reason}" for name, reason in found.items())
    drops = " ".join(f"--drop {name!r}" for name in found)
    raise PrivacyRefusal(
        f"{'A column looks' if len(found) == 1 else 'Some columns look'} like a direct "
        f"identifier: {reasons}. Leave {'it' if len(found) == 1 else 'them'} out with {drops}"
        f"{', or name the ID column with --id' if dataset.ids is None else ''}. To release such a "
        "column all the same, name it in --keep, along with every other column to release."
    )


def find_identifiers(dataset: Dataset, skip: Collection[str | None] = ()) -> dict[str, str]:
    """The features that look like direct identifiers, each with the reason."""
    ids = None if dataset.ids is None else _IdProbe(dataset.ids)
    found = {}
    for name, column in dataset.features.items():
        if name in skip:
            continue
        if ids is not None and ids.is_copied_in(column):
            found[name] = "is a second copy of the ID"
        elif isinstance(column, Categories):
            found[name] = _judge_text(column, _words(name))
        elif not column.is_date:
            found[name] = _judge_numbers(column.values, _words(name))
    return {name: reason for name, reason in found.items() if reason}


def _words(heading: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", heading)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _judge_text(column: Categories, heading: str) -> str:
    counts = column.counts()
    names = pa.array(column.names, pa.large_string()).filter(counts > 0)
    counts = counts[counts > 0]
    if not len(names):
        return ""
    # One address in a column of notes is enough, as a category can leave unchanged.
    if pc.any(pc.match_substring_regex(names, _EMAIL)).as_py():
        return "holds e-mail addresses"
    phone = _DIGIT_GROUPS if _PHONE_HEADING.search(heading) else _PHONE
    whole = matches(names, f"{phone}|{_PHONE}")
    if _POSTCODE_HEADING.search(heading):
        whole &= ~matches(names, r"\d{5}-\d{3,4}")
    if whole.mean() >= 0.3 or pc.any(pc.match_substring_regex(names, _PHONE_IN_WORDS)).as_py():
        return "holds phone numbers"
    if _holds_names(names, counts, heading):
        return "holds people's names"
    if matches(names, _MEASUREMENT).mean() >= 0.9:
        return ""
    if _nearly_unique(counts):
        return "is nearly unique text"
    return _REPEATED_IDS if _holds_ids(names, heading) else ""


def _holds_ids(names: pa.Array, heading: str) -> bool:
    if _PERSONAL_KEY_HEADING.search(heading) and len(names) >= _MIN_PEOPLE:
        return True
    if len(names) >= _MIN_PEOPLE and matches(names, _HASH).mean() >= 0.9:
        return bool(matches(names, r".*\pL.*").mean() >= 0.5)
    # Diagnoses and the like are coded with many prefixes.
    serials = names.filter(matches(names, _SERIAL))
    prefixes = pc.unique(pc.replace_substring_regex(serials, r"\d.*", ""))
    return len(serials) >= max(_MIN_SERIALS, 0.9 * len(names)) and len(prefixes) == 1


def _holds_names(names: pa.Array, counts: Positions, heading: str) -> bool:
    if matches(names, r"\pL[\pL\pM'’.,() -]*").mean() < 0.8:
        return False
    if _NAME_HEADING.search(heading):
        return len(names) > 2 or counts.max() == 1
    # Products and places have names too, but many rows share each of those.
    rare = len(names) > counts.sum() / 5
    if _BARE_NAME_HEADING.fullmatch(heading):
        capitalised = matches(names, f"{_FULL_NAME}|{_NAME_WORD}").mean() >= 0.8
        return bool(rare or (len(names) >= 20 and capitalised))
    if _RELATIVE_HEADING.search(heading) and rare and matches(names, _FULL_NAME).mean() >= 0.8:
        return True
    mostly_single = len(names) >= _MIN_PEOPLE and len(names) > counts.sum() / 2
    return bool(mostly_single and matches(names, _FULL_NAME).mean() >= 0.9)


def _nearly_unique(counts: Positions) -> bool:
    """Also where a filler such as "none" stands in most rows, or each value occurs twice."""
    others = counts.sum() - counts.max()
    if counts.sum() >= _MIN_PEOPLE and len(counts) >= 0.9 * counts.sum():
        return True
    return bool(len(counts) >= 50 and counts[counts <= 2].sum() >= 0.8 * others)


def _judge_numbers(values: Floats, heading: str) -> str:
    head = values[:_PROBE_ROWS]
    if np.any(head - np.floor(head) > 0):
        return ""
    if _PERSONAL_KEY_HEADING.search(heading):
        keys = values[values > 0]
        people = len(np.unique(keys))
        if _MIN_PEOPLE <= people < 0.9 * len(keys):
            return _REPEATED_IDS
        if people >= _MIN_PEOPLE and heading != "pid":  # Often no more than a row's number.
            return "holds personal numbers"
    long = values[values >= 1e6]
    # Zeros and -1 often stand for "no number".
    if not len(long) or len(long) < 0.8 * np.count_nonzero(values > 0) or np.any(long % 1):
        return ""
    ordered = np.sort(long)
    distinct = 1 + np.count_nonzero(np.diff(ordered))
    if distinct < min(len(long) / 2, _MIN_SERIALS):
        return ""
    # A count of blood cells is no cell phone.
    if _PHONE_HEADING.search(heading) and not _AMOUNT_HEADING.search(heading):
        return "holds phone numbers"
    if _NUMBER_HEADING.search(heading):
        return "holds personal numbers"
    if distinct >= _MIN_PEOPLE and not _AMOUNT_HEADING.search(heading) and _dialable(ordered):
        return "holds phone numbers or other personal numbers"
    return ""


def _dialable(ordered: Floats) -> bool:
    """Long numbers of one length. Amounts spread over several lengths, or are round."""
    digits = np.floor(np.log10(ordered)).astype(np.intp) + 1
    tally = np.bincount(digits)
    usual = int(tally.argmax())
    # With country codes, lengths differ by a digit or two.
    alike = tally[usual] if usual < 11 else tally[11:14].sum() + tally[usual] * (usual > 13)
    low, high = ordered[len(ordered) // 20], ordered[-1 - len(ordered) // 20]
    clock = any(0.9 * unit <= low and high < 2 * unit for unit in (1e9, 1e12, 1e15))
    is_round = np.mean(ordered % 100 == 0) > 0.5
    return bool(9 <= usual <= 16 and alike >= 0.95 * len(ordered) and not clock and not is_round)


class _IdProbe:
    """Compares columns with the IDs, on rows spread over those where the column has a value."""

    def __init__(self, ids: pa.Array) -> None:
        self._ids = ids

    def is_copied_in(self, column: Numbers | Categories) -> bool:
        if isinstance(column, Numbers) and column.is_date:
            return False
        rows = _spaced_rows(column)
        if len(rows) < 3:
            return False
        ids = self._ids.take(rows).fill_null("")
        if isinstance(column, Numbers):
            return _same_numbers(column.values[rows], _digits_of(ids))
        cells = pa.array([column.names[code] for code in column.codes[rows]], pa.large_string())
        if len(pc.unique(cells)) < len(rows) / 2:
            return False
        same = flags(pc.equal(_letters_of(cells), _letters_of(ids)))
        return bool(same.mean() >= 0.8) or _same_numbers(_digits_of(cells), _digits_of(ids))


def _spaced_rows(column: Numbers | Categories) -> Positions:
    rows = np.arange(0, len(column), max(1, len(column) // _PROBE_ROWS))
    present = rows[~column.take(rows).missing]
    if len(present) >= len(rows) / 10:
        return present
    present = np.flatnonzero(~column.missing)
    return present[:: max(1, len(present) // _PROBE_ROWS)]


def _letters_of(texts: pa.Array) -> pa.Array:
    bare = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"[^\pL\pN]", "")
    return pc.utf8_lower(bare)


def _digits_of(texts: pa.Array) -> Floats:
    """The number that is left of P-007 or 7.0. NaN where there is none."""
    digits = pc.replace_substring_regex(texts, r"\.0$|\D", "")
    usable = pc.if_else(matches(digits, r"\d{1,40}"), digits, pa.scalar(None, digits.type))
    return np.asarray(usable.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _same_numbers(values: Floats, ids: Floats) -> bool:
    varied = len(np.unique(values)) >= max(3, len(values) / 2)
    return varied and bool(np.mean(values == ids) >= 0.8)
