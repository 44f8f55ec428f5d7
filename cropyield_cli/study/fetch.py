"""Settings that only `cropyield fetch` reads."""

from cropyield_cli.study.base import Section


class Fetch(Section):
    addresses: dict[str, str] = {}
    """Base addresses by service, in place of the producers' own."""
