<#
.SYNOPSIS
Connects Codex and Hermes to the bridge, and starts it now and at log-on. docs/installing.md explains each parameter.
.EXAMPLE
powershell -ExecutionPolicy Bypass -File scripts\install.ps1 -Workspace C:\code -DryRun
.EXAMPLE
powershell -ExecutionPolicy Bypass -File scripts\install.ps1 -Uninstall
#>
[CmdletBinding()]
param(
    [string] $Python,
    [string] $Codex,
    [string] $HermesCli,
    [string] $BridgeDir,
    [string] $Workspace,
    [int] $Port,
    [string] $StateDir,
    [string[]] $Profile,
    [switch] $Claude,
    [switch] $Autostart,
    [switch] $NoAutostart,
    [switch] $Plugin,
    [switch] $NoPlugin,
    [switch] $NoStart,
    [switch] $DryRun,
    [switch] $Uninstall,
    [switch] $Purge
)
$ErrorActionPreference = 'Stop'
. (Join-Path $PSScriptRoot 'find_python.ps1')

$names = 'StateDir', 'HermesCli', 'DryRun', 'Purge'
$command = 'uninstall'
if (-not $Uninstall) {
    $names += 'Python', 'Codex', 'Workspace', 'Port', 'Profile', 'Claude', 'Autostart', 'NoAutostart', 'NoStart'
    $names += 'Plugin', 'NoPlugin'
    $command = 'install'
}
Invoke-Bridge $Python $BridgeDir (@($command) + @(ConvertTo-Flags $PSBoundParameters $names))
exit $LASTEXITCODE
