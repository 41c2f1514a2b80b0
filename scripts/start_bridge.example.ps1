<#
.SYNOPSIS
Runs the bridge in this window. `install` writes a script that starts it in the background.
.DESCRIPTION
Any other flag of the bridge may follow. To keep flags of your own here, copy this file to start_bridge.ps1 and add
them to $flags.
.EXAMPLE
scripts\start_bridge.example.ps1 -Workspace C:\code --max-concurrent 2
#>
[CmdletBinding(PositionalBinding = $false)]
param(
    [string] $Python,
    [string] $Codex,
    [string] $Workspace,
    [int] $Port,
    [string] $StateDir,
    [Parameter(ValueFromRemainingArguments = $true)] [string[]] $More
)
$ErrorActionPreference = 'Stop'
. (Join-Path $PSScriptRoot 'find_python.ps1')

$flags = @(ConvertTo-Flags $PSBoundParameters 'Codex', 'Workspace', 'Port', 'StateDir')
Invoke-Bridge $Python '' ($flags + $More)
exit $LASTEXITCODE
