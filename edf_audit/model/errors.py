"""The errors that users see. Each message says what is wrong and what to change."""


class EdfAuditError(Exception):
    """Bad input or usage. The command prints the message and exits with status 2."""


class FormulaError(EdfAuditError):
    """A formula that cannot be read or does not fit the table."""


class DataError(EdfAuditError):
    """Data that the model cannot have, or that are not the data it was fitted to."""


class FileError(EdfAuditError):
    """A file that cannot be read or written, or that holds no fitted GAM."""


class UnsupportedError(EdfAuditError):
    """A valid model that the engine cannot fit. A saved one still gets its ratio."""


class FitError(EdfAuditError):
    """A fit that broke down numerically."""
