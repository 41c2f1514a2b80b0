"""What the plugin and `install` must agree on."""

from hermes_codex.access.restraint import PLUGIN_COMMAND

NAME = PLUGIN_COMMAND  # in Hermes: of the plugin, its folder and its command, and of our MCP server
PEER_NAME = "codex"  # the bridge, among Hermes's A2A peers
GRANT = f"plugins.entries.{NAME}.allow_gateway_injection"
CLOSED_PLATFORMS = ("webhook", "api_server", "a2a", "msgraph_webhook")  # only programs write to these
UNATTENDED_PLATFORMS = (*CLOSED_PLATFORMS, "local", "cron", "homeassistant")
ASKS_FOLDER = "chats"  # in the state directory
