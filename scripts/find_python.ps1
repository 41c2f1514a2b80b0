# Dot-sourced by the scripts beside it. Keep every script ASCII, in the syntax of Windows PowerShell 5.1.

function Stop-Script([string] $Reason) {
    [Console]::Error.WriteLine($Reason)
    exit 2
}

function Test-Python([string[]] $Command) {
    # By running it: the Microsoft Store's stub is on PATH too, but only prints advice and fails.
    $ErrorActionPreference = 'Continue'
    $rest = @($Command | Select-Object -Skip 1)
    try {
        $answer = & $Command[0] @rest -c 'import sys; print(sys.version_info >= (3, 10))' 2>$null
        return "$answer" -eq 'True'
    } catch {
        return $false
    }
}

function Test-HermesPython([string] $Program) {
    $folder = Split-Path -Parent $Program
    $hermes = @('hermes.exe', 'hermes' | Where-Object { Test-Path -LiteralPath (Join-Path $folder $_) })
    return $hermes.Count -gt 0 -and (Test-Path -LiteralPath (Join-Path $folder '../pyvenv.cfg'))
}

# The words that start a suitable Python.
function Find-Python([string] $Python) {
    if (-not $Python) { $Python = $env:PYTHON }
    if ($Python) {
        if (Test-Python $Python) { return $Python }
        Stop-Script "$Python is not Python 3.10 or newer. Give -Python another."
    }
    $lastResort = $null
    foreach ($name in 'python', 'python3', 'py') {
        foreach ($program in @(Get-Command $name -CommandType Application -All -ErrorAction SilentlyContinue)) {
            $command = @($program.Path)
            if ($name -eq 'py') { $command += '-3' }
            if (-not (Test-Python $command)) { continue }
            # An update of Hermes replaces its environment, and ends whatever runs from it.
            if (-not (Test-HermesPython $program.Path)) { return $command }
            $lastResort = $command
        }
    }
    if ($lastResort) { return $lastResort }
    Stop-Script 'Python 3.10 or newer was not found. Install it (winget install Python.Python.3.12), or give -Python its path.'
}

# The bridge's flags for a script's parameters: -HermesCli X gives --hermes-cli X.
function ConvertTo-Flags($Parameters, [string[]] $Names) {
    foreach ($name in $Names) {
        if (-not $Parameters.ContainsKey($name)) { continue }
        $flag = '--' + ($name -creplace '(?<=.)([A-Z])', '-$1').ToLowerInvariant()
        $values = $Parameters[$name]
        # Under -File, a list such as a,b arrives as one word.
        if ($values -is [array]) { $values = $values -split ',' }
        foreach ($value in @($values)) {
            if ($value -is [System.Management.Automation.SwitchParameter]) {
                if ($value) { $flag }
            } elseif ("$value") {
                $flag
                # PowerShell 5.1 would let a folder's last backslash escape the quote that it puts around the value.
                "$value" -replace '(\s.*\\)$', '$1.'
            }
        }
    }
}

# Runs the bridge's command line, and leaves its exit code in $LASTEXITCODE.
function Invoke-Bridge([string] $Python, [string] $BridgeDir, [string[]] $Arguments) {
    if (-not $BridgeDir) { $BridgeDir = Split-Path -Parent $PSScriptRoot }
    $script = Join-Path $BridgeDir 'codex_a2a_bridge.py'
    if (-not (Test-Path -LiteralPath $script)) { Stop-Script "$script is missing. Give -BridgeDir the bridge's folder." }
    $command = @(Find-Python $Python)
    $rest = @($command | Select-Object -Skip 1) + $script + @($Arguments | Where-Object { $_ })
    # Or 5.1 would end the script at the first line on standard error, when that is redirected.
    $ErrorActionPreference = 'Continue'
    & $command[0] @rest
}
