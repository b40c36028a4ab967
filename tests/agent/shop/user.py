from byline.agent.shopping.ucp.model import Address, Instrument
from byline.agent.shopping.wallet import SavedAddress, Wallet
from tests.doubles.merchant import HANDLER, TOKEN

ADDRESS = Address(
    first_name="Zoë",
    last_name="Quillfeather",
    street_address="742 Larkspur Way",
    address_locality="Ashbyville",
    address_region="IN",
    postal_code="46299",
    address_country="US",
    phone_number="+1 317 555 0142",
)
EMAIL = "zq@inbox.example"
PERSONAL = ("Zoë", "Quillfeather", "Larkspur", "Ashbyville", "46299", "555 0142", EMAIL)


def fill_wallet(home, origin):
    wallet = Wallet(home)
    wallet.add_address("home", SavedAddress(ADDRESS, EMAIL))
    instrument = Instrument(handler_id=HANDLER, token=TOKEN, brand="Visa", last_digits="4242")
    wallet.add_payment("visa", origin, instrument)


def leaked(text):
    return [it for it in (*PERSONAL, TOKEN) if it.lower() in text.lower()]


def files_with_token(home):
    files = (it for it in home.root.rglob("*") if it.is_file())
    return [str(it.relative_to(home.root)) for it in files if TOKEN.encode() in it.read_bytes()]
