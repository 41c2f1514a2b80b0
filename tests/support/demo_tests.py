"""The demo's `pytest`, which judges the story's files by a look at them."""

import sys
from pathlib import Path


def main():
    cart, tax = Path("shop/cart.py"), Path("shop/tax.py")
    if cart.exists() and "ROUND_HALF_UP" not in cart.read_text():
        failure = "tests/test_cart.py::test_half_a_cent - assert 0.12 == 0.13"
    else:
        failure = "tests/test_tax.py::test_norway - KeyError: 'NO'" if tax.exists() else ""
    print(f"FAILED {failure}\n1 failed, 147 passed" if failure else "148 passed")
    sys.exit(1 if failure else 0)
