<#
.SYNOPSIS
Runs `hermes-codex-bridge sidecar` in this window. For its other flags, run that command itself.
.EXAMPLE
scripts\start_a2a_sidecar.ps1 -Port 10000 -PushAllow loopback,hooks.example.com
#>

# No [CmdletBinding()]: it would claim -Db as a short form of -Debug.
param(
    [int] $Port,
    # $Host itself is a variable of PowerShell's, and cannot be set.
    [Alias('Host')] [string] $Address,
    [string] $Db,
    [int] $GrpcPort,
    [switch] $Push,
    [string[]] $PushAllow,
    [switch] $RequireToken,
    [string] $SidecarToken,
    [switch] $Reasoning,
    [string] $BridgeUrl,
    [string] $StateDir,
    [string] $Python
)
$ErrorActionPreference = 'Stop'
. (Join-Path $PSScriptRoot 'find_python.ps1')

if ($args) { throw "Unknown parameters: $args. See Get-Help $PSCommandPath" }
$names = 'Port', 'Db', 'GrpcPort', 'Push', 'PushAllow', 'RequireToken', 'SidecarToken', 'Reasoning'
$names += 'BridgeUrl', 'StateDir'
$flags = @('sidecar') + @(ConvertTo-Flags $PSBoundParameters $names)
if ($Address) { $flags += '--host', $Address }
Invoke-Bridge $Python '' $flags
exit $LASTEXITCODE
