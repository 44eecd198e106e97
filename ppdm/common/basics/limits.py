"""Every stated limit, in one place. docs/operating.md lists them for users."""

MAX_ROWS = 50_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 1_000_000_000
MAX_CELL_LENGTH = 32_767
MAX_NAME_LENGTH = 1_000
MAX_PURPOSE_LENGTH = 1_000
MAX_CATEGORIES = 1_000_000
MAX_CLASSES = 100
MAX_PARTIES = 100
MAX_LABEL_BANDS = 50
MAX_TABLES = 50
MAX_COVARIATES = 20

MAX_FILE_BYTES = 64 * 2**30
MAX_UNPACKED_BYTES = 4 * 2**30
MAX_LINE_BYTES = 16 * 2**20
MAX_SHEET_CELLS = 100_000_000
CELLS_IN_ANY_FILE = 25_000_000
MAX_CELLS_PER_STORED_BYTE = 20
BYTES_IN_ANY_FILE = 256 * 2**20
MAX_EXPANSION = 100
"""A file may unpack beyond what any file may only in proportion to its size on disk."""

MAX_UPLOAD_BYTES = 16 * 2**30
MAX_DOCUMENT_BYTES = 256 * 2**20
MAX_CALLS_PER_PARTY = 32
ENROLMENT_FAILURES_PER_MINUTE = 10

AUDIT_ROWS = 20_000
AUDIT_PAIRS = 2016
AUDIT_COLUMNS = 64
"""Where a party speaks protocol 1, and so answers for all pairs."""
AUDIT_RULES = 10_000
ALONE_ROWS = 200_000
"""A label holder's own models learn from at most so many rows, and are tested on as many."""

MAX_OPEN_BATCHES = 1_000
"""Of one study, waiting for a party."""
BATCH_DAYS = 30

CHUNK_BYTES = 2**20
TOKEN_BYTES = 16
