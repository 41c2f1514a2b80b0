"""Refusals that a caller can act on. Each message says what happened and what to do next."""


class BridgeError(Exception):
    """The base of every error whose text is fit to show to a person or a model."""


class ParseError(BridgeError):
    """A request is not valid JSON."""


class InvalidRequest(BridgeError):
    """A request is JSON, but has the wrong shape."""


class InvalidParams(BridgeError):
    """A value in a request is wrong or not allowed."""


class MethodNotFound(BridgeError):
    """A request names a method that does not exist."""


class NotFound(BridgeError):
    """What a request names does not exist."""


class Conflict(BridgeError):
    """The request is valid, but cannot be carried out in the present state."""


class NotCancelable(BridgeError):
    """A task cannot be canceled."""


class UnsupportedOperation(BridgeError):
    """A request asks for something that is not offered."""


class UnsupportedContent(BridgeError):
    """A message has content of a kind that is not taken."""


class UnsupportedVersion(BridgeError):
    """A request asks for a version of the protocol that is not spoken."""


class PushNotSupported(BridgeError):
    """A request needs push notifications, which are off."""


class NoExtendedCard(BridgeError):
    """There is no extended agent card."""


class InvalidAgentResponse(BridgeError):
    """What answered the sidecar was not the bridge that it expected."""


class Unavailable(BridgeError):
    """Nothing was done, and the same request may work later."""


class StorageError(Unavailable):
    """The state directory cannot be read or written."""


class SetupError(BridgeError):
    """A flag, a variable or a file of the installation is wrong."""


class ProgramMissing(SetupError):
    """An agent's program is not there, which during its upgrade lasts only a moment."""


class SettingsUnknown(ProgramMissing):
    """An agent did not report its settings, so no sandbox can be built. This too may last only a moment."""
