"""Why a call failed. There is a class for each `kind` of the protocol."""


class ThroughlineError(Exception):
    """A call failed. `kind` is the protocol's name for why, or `process`."""

    def __init__(self, kind: str, message: str) -> None:
        # With both in `args`, it survives the pickling by which a worker process reports it.
        super().__init__(kind, message)
        self.kind = kind
        self.message = message

    def __str__(self) -> str:
        return self.message


class UsageError(ThroughlineError):
    """An argument is wrong. The message says what would be right."""


class InputError(ThroughlineError):
    """A history cannot be read."""


class NotFoundError(ThroughlineError):
    """There is no such session, message or pin."""


class AmbiguousError(ThroughlineError):
    """The session's id exists under several hosts."""


class CannotFitError(ThroughlineError):
    """What must be kept is larger than the budget."""


class BusyError(ThroughlineError):
    """Another process holds the archive. Try again."""


class VersionError(ThroughlineError):
    """The program, or the archive, is of another version."""


class StorageError(ThroughlineError):
    """The archive failed."""


class SearchIndexError(ThroughlineError):
    """The index failed."""


class ModelError(ThroughlineError):
    """The summarizer failed."""


class ProcessError(ThroughlineError):
    """The program could not start, ended twice on one call, or did not answer in time."""


_BY_KIND: dict[str, type[ThroughlineError]] = {
    "usage": UsageError,
    "input": InputError,
    "not_found": NotFoundError,
    "ambiguous": AmbiguousError,
    "cannot_fit": CannotFitError,
    "busy": BusyError,
    "version": VersionError,
    "storage": StorageError,
    "index": SearchIndexError,
    "model": ModelError,
    "process": ProcessError,
}


def error_of(kind: str, message: str) -> ThroughlineError:
    """The error of this kind. A kind that only a newer program knows gets the base class."""
    return _BY_KIND.get(kind, ThroughlineError)(kind, message)
