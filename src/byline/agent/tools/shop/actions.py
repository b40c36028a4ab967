"""What each action of the `shop` tool asks for, and does."""

from msgspec.structs import replace

from byline.agent import transcript
from byline.agent.entries import AssistantMessage
from byline.agent.shopping import catalog, checkouts, purchase, settlement
from byline.agent.shopping.checkouts import Choices, OpenCheckout, SavedCheckout
from byline.agent.shopping.deeds import Purchase, SearchStores
from byline.agent.shopping.orders import Chooser, OrderRecord, find_order, list_orders
from byline.agent.shopping.stores import Shopper, StoreRef, find_store, listed_stores
from byline.agent.shopping.ucp.model import Cart, Item
from byline.agent.shopping_details import ProductsFound
from byline.agent.tools.base import ToolContext, ToolOutput
from byline.agent.tools.shop import consent
from byline.agent.tools.shop.arguments import ShopArguments
from byline.agent.tools.shop.report import Report
from byline.core.errors import BylineError
from byline.core.money import is_currency, minor_units

_LATEST_ORDERS = 20


class Action:
    """One call. `authorize` and `execute` each get an action of their own."""

    def __init__(self, arguments: ShopArguments, context: ToolContext, shopper: Shopper) -> None:
        self.arguments, self.context, self.shopper = arguments, context, shopper
        self.report = Report(shopper.redactor)

    async def authorize(self) -> None:
        raise NotImplementedError

    async def execute(self) -> ToolOutput:
        raise NotImplementedError

    async def recover(self) -> ToolOutput | None:
        return None

    def named_store(self) -> StoreRef:
        return find_store(self.shopper.shopping, self.arguments.store)

    def saved_checkout(self) -> SavedCheckout:
        self.arguments.need("checkout")
        wanted = _bare(self.arguments.checkout, "checkout")
        saved = checkouts.saved_checkouts(self.shopper.home).named(wanted)
        self.shopper.redactor.withhold(saved.store_id)  # The store's first error may quote it.
        return saved

    def store_at(self, origin: str) -> StoreRef:
        return checkouts.store_of(self.shopper, origin)

    def chooser(self) -> Chooser:
        reply = transcript.last(AssistantMessage, self.context.session.entries)
        return Chooser(reply.model, reply.receipt) if reply else Chooser(None, "")

    def cart_output(self, store: StoreRef, source: OpenCheckout | Cart) -> ToolOutput:
        shown = checkouts.cart_shown(store, source)
        if isinstance(source, Cart):
            return ToolOutput(self.report.cart(shown), details=shown)
        return ToolOutput(
            self.report.cart(shown, source.checkout.shipping, source.notes), details=shown
        )

    def order_output(self, order: OrderRecord) -> ToolOutput:
        if order.notice:
            self.context.runtime.warn(order.notice)
        is_error = order.state != "placed" or bool(order.altered)
        return ToolOutput(self.report.order(order), is_error, details=order.shown)


class Search(Action):
    """In one store, or in all of the user's at once."""

    async def authorize(self) -> None:
        self.arguments.need("query")
        stores = self._stores()
        if not stores[0].is_listed:
            await consent.require_connection(self.context, stores[0])
        elif not self.context.runtime.approvals.settings_count:
            await self.context.require(SearchStores(self.arguments.query))

    async def execute(self) -> ToolOutput:
        given = self.arguments
        currency = given.currency.upper() or self.shopper.shopping.currency
        if not is_currency(currency):
            raise BylineError("Give the currency as three letters, such as USD.")
        most = None if given.max_price is None else minor_units(given.max_price, currency)
        query = catalog.ProductQuery(given.query, currency, most, given.cursor or None)
        found = await catalog.search(self.shopper, self._stores(), query)
        text = self.report.products(found, False, self.context.limits.output)
        return ToolOutput(text, all(it.error for it in found), details=ProductsFound(found))

    def _stores(self) -> list[StoreRef]:
        listed = listed_stores(self.shopper.shopping)
        if listed and not (self.arguments.store or self.arguments.cursor):
            return listed
        return [self.named_store()]


class ShowProduct(Action):
    """All of a product's description and variants."""

    async def authorize(self) -> None:
        self.arguments.need("id")
        await consent.require_connection(self.context, self.named_store())

    async def execute(self) -> ToolOutput:
        found = (await catalog.look_up(self.shopper, self.named_store(), [self.arguments.id]),)
        text = self.report.products(found, True, self.context.limits.output)
        return ToolOutput(text, details=ProductsFound(found))


class StartCheckout(Action):
    """With the default address and means of payment, unless others are named."""

    async def authorize(self) -> None:
        self.arguments.need("items")
        await self._require(self.named_store())

    async def execute(self) -> ToolOutput:
        store = self.named_store()
        choices = self._approved_choices(store)
        made = await checkouts.create(self.shopper, store, choices, self.chooser())
        for order in await self.shopper.store.read(
            list_orders, store=store.origin, state="unknown"
        ):
            self.context.runtime.warn(order.notice)  # Its own turn may never have been resumed.
        return self.cart_output(store, made)

    def _names(self, store: StoreRef) -> tuple[str, str]:
        given, wallet, defaults = self.arguments, self.shopper.wallet, self.shopper.shopping
        address = wallet.address_name(given.address, defaults.address)
        return address, wallet.payment_name(given.payment, defaults.payment, store.origin)

    def _choices(self, store: StoreRef) -> Choices:
        given, (address, payment) = self.arguments, self._names(store)
        items = [Item(it.id, it.quantity) for it in given.items]
        saved = self.shopper.wallet.addresses.named(address) if address else None
        return Choices(items, address, saved, payment, given.shipping, given.discount)

    async def _require(self, store: StoreRef) -> None:
        choices = self._choices(store)
        await consent.require_connection(self.context, store)
        if deed := consent.sharing(self.context, store, choices):
            await self.context.require(deed)

    def _approved_choices(self, store: StoreRef) -> Choices:
        """The vault may have changed since `authorize` read it."""
        choices = self._choices(store)
        if deed := consent.sharing(self.context, store, choices):
            approved = self.context.approved(type(deed))
            if not approved or approved[0] != deed:
                raise BylineError("The address has just changed, so nothing was sent. Try again.")
        return choices


class UpdateCheckout(StartCheckout):
    """Only what is named changes."""

    async def authorize(self) -> None:
        await self._require(self.store_at(self.saved_checkout().origin))

    async def execute(self) -> ToolOutput:
        saved = self.saved_checkout()
        store = self.store_at(saved.origin)
        updated = await checkouts.update(self.shopper, saved.id, self._approved_choices(store))
        return self.cart_output(store, updated)

    def _names(self, store: StoreRef) -> tuple[str, str]:
        given = self.arguments
        if given.payment:
            self.shopper.wallet.payment_for(given.payment, store.origin)
        return given.address.lower(), given.payment.lower()


class CancelCheckout(Action):
    """One that has not been bought."""

    async def authorize(self) -> None:
        await consent.require_connection(self.context, self.store_at(self.saved_checkout().origin))

    async def execute(self) -> ToolOutput:
        saved = self.saved_checkout()
        cancelled = await checkouts.cancel(self.shopper, saved.id)
        return self.cart_output(self.store_at(saved.origin), cancelled)


class Buy(Action):
    """A checkout that has an order already is only reported on."""

    async def authorize(self) -> None:
        context, saved = self.context, self.saved_checkout()
        consent.require_attendance(context)
        await consent.require_connection(context, self.store_at(saved.origin))
        if await checkouts.order_for(self.shopper, saved):
            return
        try:
            with context.runtime.approvals.during_call(context.allowed):
                deed = await purchase.propose(
                    self.shopper, saved, consent.last_asked(context, saved)
                )
        except purchase.NotReady:
            return  # `execute` finds the same, and can give the user the store's page.
        await consent.require_purchase(context, deed)

    async def execute(self) -> ToolOutput:
        context, saved = self.context, self.saved_checkout()
        if order := await checkouts.order_for(self.shopper, saved):
            output = self.order_output(await settlement.settle(self.shopper, order))
            return replace(output, text=f"That checkout was not bought again.\n{output.text}")
        try:
            approved = context.approved(Purchase)
            if not approved or approved[0].key not in context.allowed:
                await purchase.propose(self.shopper, saved, None)
                raise BylineError("Nothing was bought: the checkout has just changed. Try again.")
            given = purchase.Consent(*approved)
            return self.order_output(
                await purchase.buy(self.shopper, saved.id, given, self.chooser())
            )
        except purchase.NotReady as error:
            shown = checkouts.cart_shown(self.store_at(saved.origin), error.current)
            cart = self.report.cart(shown, error.current.checkout.shipping, is_refused=True)
            return ToolOutput(f"{error}\n{cart}", True, details=shown)
        except BaseException:  # Such as the user's stopping the turn, or a full disk.
            if (order := await self._own_order(saved)) and order.notice:
                context.runtime.warn(order.notice)
            raise

    async def recover(self) -> ToolOutput | None:
        saved = self.saved_checkout()
        if order := await self._own_order(saved):
            runtime = self.context.runtime
            mode = await runtime.store.read(runtime.mode.read)
            may_repeat = mode != "plan" and not self.context.is_abandoned
            return self.order_output(await settlement.settle(self.shopper, order, may_repeat))
        return ToolOutput("This call was interrupted before it bought anything.", is_error=True)

    async def _own_order(self, saved: SavedCheckout) -> OrderRecord | None:
        if not (approved := self.context.approved(Purchase)):
            return None
        found = await self.shopper.store.read(
            list_orders, True, store=saved.origin, checkout=saved.store_id
        )
        return next((it for it in found if it.approval.id == approved[1].id), None)


class ShowOrder(Action):
    """The store's latest word on one order, or else a list of the latest."""

    async def authorize(self) -> None:
        if order := await self._order():
            await consent.require_connection(self.context, self.store_at(order.origin))

    async def execute(self) -> ToolOutput:
        if order := await self._order():
            output = self.order_output(await settlement.follow(self.shopper, order))
            return replace(output, is_error=False)
        orders = await self.shopper.store.read(list_orders)
        return ToolOutput(self.report.orders(orders[:_LATEST_ORDERS]))

    async def _order(self) -> OrderRecord | None:
        if self.arguments.checkout and not self.arguments.id:
            return await checkouts.order_for(self.shopper, self.saved_checkout())
        wanted = _bare(self.arguments.id, "order")
        return await self.shopper.store.read(find_order, wanted) if wanted else None


ACTIONS: dict[str, type[Action]] = {
    "search": Search,
    "product": ShowProduct,
    "checkout": StartCheckout,
    "update": UpdateCheckout,
    "cancel": CancelCheckout,
    "buy": Buy,
    "order": ShowOrder,
}


def _bare(given: str, label: str) -> str:
    """Models also copy the brackets."""
    return given.strip("[] ").removeprefix(f"{label}=").lower()
