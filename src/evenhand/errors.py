"""The two ways in which Evenhand stops on purpose."""


class EvenhandError(Exception):
    """Bad input or usage. The message names the file, the place, the cause and the fix."""


class RunStopped(EvenhandError):
    """A quota, a budget or a server ended the run early. Finished work is kept, and the run resumes."""
