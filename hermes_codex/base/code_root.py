"""Where this program is: a clone, or site-packages. The two entry scripts are there in both."""

from pathlib import Path

CODE_ROOT = Path(__file__).resolve().parents[2]
