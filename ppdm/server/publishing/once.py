"""A study has one public table: two noisy copies can be averaged, and two groupings intersected."""

import hmac
from pathlib import Path

from numpy.random import default_rng

from ppdm.common.basics.errors import PrivacyRefusal
from ppdm.common.basics.files import write_atomically
from ppdm.common.model.options import Protection
from ppdm.common.protocol.certificates import key_pem
from ppdm.server.engine.operations import finished
from ppdm.server.publishing.consent import ceiling_to_publish, table_to_publish
from ppdm.server.publishing.table import PublishedSheet, publish
from ppdm.server.store.database import Database
from ppdm.server.store.home import ServerHome


def publish_once(
    home: ServerHome, name: str, protection: Protection, out: Path, *, ranges: bool
) -> PublishedSheet:
    """The same options write the same table again. Any other table is refused."""
    merged, study = table_to_publish(home, name), finished(home, name)
    fingerprint = study.folder / "published.sha256"

    def admit(digest: bytes) -> None:
        with home.database.transaction():
            day = _day_published(home.database, name)
            if day and not (fingerprint.exists() and fingerprint.read_bytes() == digest):
                raise PrivacyRefusal(
                    f"{name!r} was already published on {day}, and this table differs from that "
                    "one, so it was not written: two copies together show more than either. Hand "
                    "out the earlier file. Its options, which its .sheet.json lists, write it "
                    "again, unless someone has been erased since."
                )
            write_atomically(fingerprint, digest)
            home.database.record("published", study=name)

    # Derived and not stored, so that a restored backup draws the same noise too.
    seed = hmac.digest(key_pem(home.authority.key), f"publish {study.uid}".encode(), "sha256")
    protection = protection.replace(max_risk=ceiling_to_publish(home, name))
    rng = default_rng(int.from_bytes(seed))
    return publish(merged, protection, out, ranges=ranges, rng=rng, admit=admit)


def _day_published(database: Database, study: str) -> str | None:
    day = None
    for event in database.events(study):
        if event["event"] == "opened":  # An earlier study may have had this name.
            day = None
        elif event["event"] == "published":
            day = day or event["time"][:10]
    return day
