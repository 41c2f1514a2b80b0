"""Codex configurations as people save them. Each of WITH_ENTRY means the same."""

DECOY = '''notes = """
[mcp_servers.hermes]
command = "decoy" \\""" ""
"""
more = \'\'\'
[mcp_servers.hermes.env]\'\'\'\'\'
# [mcp_servers.hermes]
'''
OTHERS = '# 我的设置\n[mcp_servers.other]  # keep\ncommand = "x"\nargs = [\n  "a", # ]\n  \'[b]\',\n]\n'
WITHOUT_ENTRY = {
    "empty": "",
    "only a BOM": "\ufeff",
    "comments and other servers": OTHERS,
    "BOM and CRLF": "\ufeff" + OTHERS.replace("\n", "\r\n"),
    "no final newline": OTHERS + "# end",
    "blank lines at the end": OTHERS + "\n\n",
    "strings that look like the entry": DECOY,
    "inline servers": 'mcp_servers = { other = { command = "x" } }\n',
    "no inline servers": "mcp_servers = {}\n",
    "dotted servers": 'mcp_servers.other.command = "x"\nwhen = 1979-05-27 07:32:00Z\n',
    "array of tables": '[[things]]\nmcp_servers = [{ hermes = 1 }]\n[[things]]\n"" = 2\n',
}
_COMMAND, _ARGS = 'command = "py"', "args = ['C:\\old\\hermes_mcp_server.py']"
_TABLES = f'[mcp_servers.hermes]\n{_COMMAND} # why\n{_ARGS}\n\n[mcp_servers.hermes.env]\nMINE = "1"\n'
WITH_ENTRY = {
    "tables": _TABLES + OTHERS,
    "BOM and CRLF": "\ufeff" + _TABLES.replace("\n", "\r\n"),
    "after a decoy": DECOY + _TABLES.rstrip(),
    "quoted names": f'[ "mcp_servers" . \'hermes\' ]\n\t"comm\\u0061nd"="py"\n\t{_ARGS}\n\tenv = {{MINE="1"}}\n',
    "env first": f'[mcp_servers.hermes.env]\nMINE = "1"\n{OTHERS}[mcp_servers.hermes]\n{_COMMAND}\n{_ARGS}\n',
    "dotted": f'mcp_servers.hermes.{_COMMAND}\nmcp_servers.hermes.{_ARGS}\nmcp_servers.hermes.env.MINE = "1"\n',
    "dotted in a table": f'[mcp_servers]\nhermes.{_COMMAND}\nhermes.{_ARGS}\n[mcp_servers.hermes.env]\nMINE = "1"\n',
    "inline": f'[mcp_servers]\nhermes = {{ {_COMMAND}, {_ARGS}, env = {{ MINE = "1" }} }}\n',
    "all inline": f'mcp_servers = {{ hermes = {{ env.MINE = "1", {_COMMAND}, {_ARGS} }} }}\n',
}
