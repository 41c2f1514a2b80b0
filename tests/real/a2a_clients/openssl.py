import subprocess


def openssl(*arguments):
    return subprocess.run(["openssl", *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def rsa_key(path, bits=2048):
    """Write a private key, and give the public one."""
    openssl("genrsa", "-out", path, bits)
    return openssl("rsa", "-in", path, "-pubout")
