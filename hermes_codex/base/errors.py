"""Refusals that a caller can act on. Each message says what happened and what to do next."""


class BridgeError(Exception):
    """The base of every error whose text is fit to show to a person or a model."""


class ParseError(BridgeError):
    pass


class InvalidRequest(BridgeError):
    pass


class InvalidParams(BridgeError):
    pass


class MethodNotFound(BridgeError):
    pass


class NotFound(BridgeError):
    pass


class Conflict(BridgeError):
    """The request is valid, but cannot be carried out in the present state."""


class NotCancelable(BridgeError):
    pass


class UnsupportedOperation(BridgeError):
    pass


class UnsupportedContent(BridgeError):
    pass


class UnsupportedVersion(BridgeError):
    pass


class PushNotSupported(BridgeError):
    pass


class NoExtendedCard(BridgeError):
    pass


class InvalidAgentResponse(BridgeError):
    """What answered the sidecar was not the bridge that it expected."""


class Unavailable(BridgeError):
    """Nothing was done, and the same request may work later."""


class StorageError(Unavailable):
    pass


class SetupError(BridgeError):
    """A flag, a variable or a file of the installation is wrong."""


class ProgramMissing(SetupError):
    """An agent's program is not there, which during its upgrade lasts only a moment."""


class SettingsUnknown(ProgramMissing):
    """An agent did not report its settings, so no sandbox can be built. This too may last only a moment."""
