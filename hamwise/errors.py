"""The errors that users see."""


class HamwiseError(Exception):
    """Its text is one line: the cause, then the remedy."""


def describe(error: BaseException) -> str:
    if isinstance(error, HamwiseError):
        return str(error)
    if not isinstance(error, OSError) or not error.strerror:
        return f"{type(error).__name__}: {error}"
    remedies = {
        FileNotFoundError: "check the name",
        NotADirectoryError: "check the name",
        IsADirectoryError: "name a file",
        FileExistsError: "choose another name",
        PermissionError: "use sudo, or an account that may use it",
    }
    place = f"{error.filename}: " if error.filename else ""
    return f"{place}{error.strerror.lower()}; {remedies.get(type(error), 'mend that and try again')}"
