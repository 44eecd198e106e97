"""Rows just below a header that describe its columns: a rule, units, or a survey's questions."""

import re

_RULE = re.compile(r"[-=_+|:─┼ ]*")
_SURVEY_KEY = re.compile(r'\{"ImportId":.*\}')
_ASIDE = re.compile(r"-*|[(\[].*[)\]]")


def second_header_rows(body: list[list[str]], of_values: list[bool]) -> int:
    """How many of the first rows are such. `of_values` flags the columns of numbers or dates."""
    if len(body) < 2:
        return 0
    for count, row in enumerate(body[:2], 1):  # Qualtrics writes the questions, then their keys.
        if any(row) and all(_SURVEY_KEY.fullmatch(cell) for cell in row if cell):
            return count
    first = body[0]
    is_rule = _RULE.fullmatch("".join(first)) and len("".join(first)) > 1
    return int(bool(is_rule) or _holds_units(first, of_values) or _holds_questions(first, body[1:]))


def _holds_units(row: list[str], of_values: list[bool]) -> bool:
    """Words above the numbers, and nothing where a person would have an ID or other words."""
    cells = list(zip(row, of_values, strict=False))
    units = [cell for cell, is_value in cells if is_value and not _ASIDE.fullmatch(cell)]
    units += [cell for cell, is_value in cells if is_value and cell.startswith(("(", "["))]
    return (
        len(units) >= min(2, sum(of_values)) > 0
        and (len(units) < len(row) or all(map(_ASIDE.fullmatch, units)))
        and not any(re.match(r"\W*(?!10[*^]\d+/)\d", unit) for unit in units)
        and all(_ASIDE.fullmatch(cell) for cell, is_value in cells if not is_value)
    )


def _holds_questions(row: list[str], others: list[list[str]]) -> bool:
    def questions(cells: list[str]) -> int:
        return sum(cell.endswith("?") and " " in cell for cell in cells)

    return questions(row) >= max(2, len(row) / 3) and not any(map(questions, others))
