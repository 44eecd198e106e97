from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Phase(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PHASE_UNSPECIFIED: _ClassVar[Phase]
    PHASE_ALIGNING: _ClassVar[Phase]
    PHASE_RELEASING: _ClassVar[Phase]
    PHASE_MINING: _ClassVar[Phase]
    PHASE_AUDITING: _ClassVar[Phase]
    PHASE_DONE: _ClassVar[Phase]
    PHASE_FAILED: _ClassVar[Phase]
    PHASE_CANCELLED: _ClassVar[Phase]
    PHASE_SCREENING: _ClassVar[Phase]
    PHASE_CALIBRATING: _ClassVar[Phase]
    PHASE_SCORING: _ClassVar[Phase]
    PHASE_TABULATING: _ClassVar[Phase]

class UploadKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    UPLOAD_KIND_UNSPECIFIED: _ClassVar[UploadKind]
    UPLOAD_KIND_TOKENS: _ClassVar[UploadKind]
    UPLOAD_KIND_RELEASE: _ClassVar[UploadKind]
    UPLOAD_KIND_AUDIT_ANSWERS: _ClassVar[UploadKind]
    UPLOAD_KIND_COUNTS: _ClassVar[UploadKind]
    UPLOAD_KIND_SCORES: _ClassVar[UploadKind]
    UPLOAD_KIND_PREDICTION_PARTS: _ClassVar[UploadKind]
    UPLOAD_KIND_TABULATION: _ClassVar[UploadKind]

class DownloadKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    DOWNLOAD_KIND_UNSPECIFIED: _ClassVar[DownloadKind]
    DOWNLOAD_KIND_MATCHES: _ClassVar[DownloadKind]
    DOWNLOAD_KIND_FINDINGS: _ClassVar[DownloadKind]
    DOWNLOAD_KIND_PREDICTIONS: _ClassVar[DownloadKind]
    DOWNLOAD_KIND_RELEASE_PLAN: _ClassVar[DownloadKind]
    DOWNLOAD_KIND_SCORING_PLAN: _ClassVar[DownloadKind]
    DOWNLOAD_KIND_MASKED_PREDICTIONS: _ClassVar[DownloadKind]
    DOWNLOAD_KIND_ROUND: _ClassVar[DownloadKind]
PHASE_UNSPECIFIED: Phase
PHASE_ALIGNING: Phase
PHASE_RELEASING: Phase
PHASE_MINING: Phase
PHASE_AUDITING: Phase
PHASE_DONE: Phase
PHASE_FAILED: Phase
PHASE_CANCELLED: Phase
PHASE_SCREENING: Phase
PHASE_CALIBRATING: Phase
PHASE_SCORING: Phase
PHASE_TABULATING: Phase
UPLOAD_KIND_UNSPECIFIED: UploadKind
UPLOAD_KIND_TOKENS: UploadKind
UPLOAD_KIND_RELEASE: UploadKind
UPLOAD_KIND_AUDIT_ANSWERS: UploadKind
UPLOAD_KIND_COUNTS: UploadKind
UPLOAD_KIND_SCORES: UploadKind
UPLOAD_KIND_PREDICTION_PARTS: UploadKind
UPLOAD_KIND_TABULATION: UploadKind
DOWNLOAD_KIND_UNSPECIFIED: DownloadKind
DOWNLOAD_KIND_MATCHES: DownloadKind
DOWNLOAD_KIND_FINDINGS: DownloadKind
DOWNLOAD_KIND_PREDICTIONS: DownloadKind
DOWNLOAD_KIND_RELEASE_PLAN: DownloadKind
DOWNLOAD_KIND_SCORING_PLAN: DownloadKind
DOWNLOAD_KIND_MASKED_PREDICTIONS: DownloadKind
DOWNLOAD_KIND_ROUND: DownloadKind

class EnrolRequest(_message.Message):
    __slots__ = ("invitation_secret", "signing_request")
    INVITATION_SECRET_FIELD_NUMBER: _ClassVar[int]
    SIGNING_REQUEST_FIELD_NUMBER: _ClassVar[int]
    invitation_secret: bytes
    signing_request: bytes
    def __init__(self, invitation_secret: _Optional[bytes] = ..., signing_request: _Optional[bytes] = ...) -> None: ...

class RenewRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Credentials(_message.Message):
    __slots__ = ("certificate",)
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    certificate: bytes
    def __init__(self, certificate: _Optional[bytes] = ...) -> None: ...

class ListStudiesRequest(_message.Message):
    __slots__ = ("watch", "known_versions")
    class KnownVersionsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    WATCH_FIELD_NUMBER: _ClassVar[int]
    KNOWN_VERSIONS_FIELD_NUMBER: _ClassVar[int]
    watch: bool
    known_versions: _containers.ScalarMap[str, int]
    def __init__(self, watch: bool = ..., known_versions: _Optional[_Mapping[str, int]] = ...) -> None: ...

class OpenBatchRequest(_message.Message):
    __slots__ = ("study", "batch")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    BATCH_FIELD_NUMBER: _ClassVar[int]
    study: str
    batch: str
    def __init__(self, study: _Optional[str] = ..., batch: _Optional[str] = ...) -> None: ...

class StudyRequest(_message.Message):
    __slots__ = ("study",)
    STUDY_FIELD_NUMBER: _ClassVar[int]
    study: str
    def __init__(self, study: _Optional[str] = ...) -> None: ...

class ChoiceRequest(_message.Message):
    __slots__ = ("study", "withdrawn")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    WITHDRAWN_FIELD_NUMBER: _ClassVar[int]
    study: str
    withdrawn: bool
    def __init__(self, study: _Optional[str] = ..., withdrawn: bool = ...) -> None: ...

class EraseRequest(_message.Message):
    __slots__ = ("study", "rows")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    study: str
    rows: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, study: _Optional[str] = ..., rows: _Optional[_Iterable[int]] = ...) -> None: ...

class GetStudyRequest(_message.Message):
    __slots__ = ("study", "known_version")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    KNOWN_VERSION_FIELD_NUMBER: _ClassVar[int]
    study: str
    known_version: int
    def __init__(self, study: _Optional[str] = ..., known_version: _Optional[int] = ...) -> None: ...

class StudyState(_message.Message):
    __slots__ = ("uid", "terms", "version", "phase", "parties", "sealed_key", "matched_rows", "failure", "warnings", "model_from_uid", "purged", "protocol", "round", "erased_rows", "matched_people", "published")
    UID_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PHASE_FIELD_NUMBER: _ClassVar[int]
    PARTIES_FIELD_NUMBER: _ClassVar[int]
    SEALED_KEY_FIELD_NUMBER: _ClassVar[int]
    MATCHED_ROWS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    MODEL_FROM_UID_FIELD_NUMBER: _ClassVar[int]
    PURGED_FIELD_NUMBER: _ClassVar[int]
    PROTOCOL_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    ERASED_ROWS_FIELD_NUMBER: _ClassVar[int]
    MATCHED_PEOPLE_FIELD_NUMBER: _ClassVar[int]
    PUBLISHED_FIELD_NUMBER: _ClassVar[int]
    uid: str
    terms: str
    version: int
    phase: Phase
    parties: _containers.RepeatedCompositeFieldContainer[PartyState]
    sealed_key: bytes
    matched_rows: int
    failure: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    model_from_uid: str
    purged: bool
    protocol: int
    round: int
    erased_rows: int
    matched_people: int
    published: bool
    def __init__(self, uid: _Optional[str] = ..., terms: _Optional[str] = ..., version: _Optional[int] = ..., phase: _Optional[_Union[Phase, str]] = ..., parties: _Optional[_Iterable[_Union[PartyState, _Mapping]]] = ..., sealed_key: _Optional[bytes] = ..., matched_rows: _Optional[int] = ..., failure: _Optional[str] = ..., warnings: _Optional[_Iterable[str]] = ..., model_from_uid: _Optional[str] = ..., purged: bool = ..., protocol: _Optional[int] = ..., round: _Optional[int] = ..., erased_rows: _Optional[int] = ..., matched_people: _Optional[int] = ..., published: bool = ...) -> None: ...

class PartyState(_message.Message):
    __slots__ = ("name", "certificate", "committed", "people", "holds_label", "declined_audit", "allows_publishing", "release_sha256", "must_upgrade", "has_refused", "must_resend")
    NAME_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    COMMITTED_FIELD_NUMBER: _ClassVar[int]
    PEOPLE_FIELD_NUMBER: _ClassVar[int]
    HOLDS_LABEL_FIELD_NUMBER: _ClassVar[int]
    DECLINED_AUDIT_FIELD_NUMBER: _ClassVar[int]
    ALLOWS_PUBLISHING_FIELD_NUMBER: _ClassVar[int]
    RELEASE_SHA256_FIELD_NUMBER: _ClassVar[int]
    MUST_UPGRADE_FIELD_NUMBER: _ClassVar[int]
    HAS_REFUSED_FIELD_NUMBER: _ClassVar[int]
    MUST_RESEND_FIELD_NUMBER: _ClassVar[int]
    name: str
    certificate: bytes
    committed: _containers.RepeatedScalarFieldContainer[UploadKind]
    people: int
    holds_label: bool
    declined_audit: bool
    allows_publishing: bool
    release_sha256: bytes
    must_upgrade: bool
    has_refused: bool
    must_resend: bool
    def __init__(self, name: _Optional[str] = ..., certificate: _Optional[bytes] = ..., committed: _Optional[_Iterable[_Union[UploadKind, str]]] = ..., people: _Optional[int] = ..., holds_label: bool = ..., declined_audit: bool = ..., allows_publishing: bool = ..., release_sha256: _Optional[bytes] = ..., must_upgrade: bool = ..., has_refused: bool = ..., must_resend: bool = ...) -> None: ...

class OfferKeyRequest(_message.Message):
    __slots__ = ("study", "key_id", "sealed_keys")
    class SealedKeysEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    STUDY_FIELD_NUMBER: _ClassVar[int]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    SEALED_KEYS_FIELD_NUMBER: _ClassVar[int]
    study: str
    key_id: bytes
    sealed_keys: _containers.ScalarMap[str, bytes]
    def __init__(self, study: _Optional[str] = ..., key_id: _Optional[bytes] = ..., sealed_keys: _Optional[_Mapping[str, bytes]] = ...) -> None: ...

class UploadHeader(_message.Message):
    __slots__ = ("study", "kind", "size", "sha256", "round")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    study: str
    kind: UploadKind
    size: int
    sha256: bytes
    round: int
    def __init__(self, study: _Optional[str] = ..., kind: _Optional[_Union[UploadKind, str]] = ..., size: _Optional[int] = ..., sha256: _Optional[bytes] = ..., round: _Optional[int] = ...) -> None: ...

class UploadProgress(_message.Message):
    __slots__ = ("stored_size",)
    STORED_SIZE_FIELD_NUMBER: _ClassVar[int]
    stored_size: int
    def __init__(self, stored_size: _Optional[int] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("offset", "data")
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    offset: int
    data: bytes
    def __init__(self, offset: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class Commit(_message.Message):
    __slots__ = ("rows", "sha256", "holds_label", "key_id", "key_check")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SHA256_FIELD_NUMBER: _ClassVar[int]
    HOLDS_LABEL_FIELD_NUMBER: _ClassVar[int]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_CHECK_FIELD_NUMBER: _ClassVar[int]
    rows: int
    sha256: bytes
    holds_label: bool
    key_id: bytes
    key_check: bytes
    def __init__(self, rows: _Optional[int] = ..., sha256: _Optional[bytes] = ..., holds_label: bool = ..., key_id: _Optional[bytes] = ..., key_check: _Optional[bytes] = ...) -> None: ...

class UploadPart(_message.Message):
    __slots__ = ("header", "chunk", "commit")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    COMMIT_FIELD_NUMBER: _ClassVar[int]
    header: UploadHeader
    chunk: Chunk
    commit: Commit
    def __init__(self, header: _Optional[_Union[UploadHeader, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., commit: _Optional[_Union[Commit, _Mapping]] = ...) -> None: ...

class DownloadRequest(_message.Message):
    __slots__ = ("study", "kind", "offset", "round")
    STUDY_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    ROUND_FIELD_NUMBER: _ClassVar[int]
    study: str
    kind: DownloadKind
    offset: int
    round: int
    def __init__(self, study: _Optional[str] = ..., kind: _Optional[_Union[DownloadKind, str]] = ..., offset: _Optional[int] = ..., round: _Optional[int] = ...) -> None: ...
