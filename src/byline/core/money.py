"""Amounts of money, which are whole numbers of a currency's minor unit."""

import re
from decimal import Decimal

# ISO 4217's currencies whose minor unit is not a hundredth.
_DECIMALS = {
    0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
    3: "BHD IQD JOD KWD LYD OMR TND",
    4: "CLF UYW",
}
LARGEST_AMOUNT = 10**15


def is_currency(code: str) -> bool:
    return bool(re.fullmatch("[A-Z]{3}", code))


def decimals(currency: str) -> int:
    return next((count for count, codes in _DECIMALS.items() if currency in codes.split()), 2)


def minor_units(amount: float, currency: str) -> int:
    """Rounded down, as suits a limit."""
    return int(Decimal(str(amount)).scaleb(decimals(currency)))


def money(amount: int, currency: str) -> str:
    """With the code, since many currencies share a sign: "1,045.00 USD", "500 JPY"."""
    code = currency if is_currency(currency) else "in an unknown currency"
    return f"{Decimal(amount).scaleb(-decimals(currency)):,f} {code}"
