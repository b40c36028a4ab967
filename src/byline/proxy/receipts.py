"""Opening and closing a receipt, for a call of any kind."""

import os
from collections.abc import Sequence

from msgspec.structs import replace

from byline.core.config import Settings
from byline.core.conversation import Failed, Failure, Receipt, Status, timestamp
from byline.llm.routing import Choice
from byline.llm.routing.permits import CallOrigin
from byline.proxy.services import ProxyServices
from byline.store import StoreError
from byline.store.ledger import budgets, policies
from byline.store.ledger.budgets import Reservation
from byline.store.ledger.writer import LedgerBatch, Write


class ReceiptWriter:
    """Commits one attempt's receipt, and shows it to the proxy's observers once it is closed."""

    def __init__(self, services: ProxyServices, settings: Settings, origin: CallOrigin) -> None:
        self._services, self._settings, self._origin = services, settings, origin
        self.id = f"r-{os.urandom(8).hex()}"

    def draft(self, choice: Choice, changes: tuple[str, ...] = ()) -> Receipt:
        origin, trial = self._origin, choice.trial
        return Receipt(
            id=self.id,
            time=timestamp(),
            session=origin.session,
            parent_session=origin.parent_session,
            token=origin.token,
            purpose=origin.purpose,
            copies=origin.copies,
            position=origin.position,
            requested=choice.requested,
            lane=choice.lane_name,
            model=choice.name,
            reason=choice.reason,
            policy=self._settings.version,
            rule=choice.rule,
            experiment=trial.experiment if trial else None,
            arm=trial.arm if trial else None,
            conversation=trial.conversation if trial else None,
            changes=changes,
        )

    async def open(
        self, receipt: Receipt, choice: Choice, reservation: Reservation | Failure
    ) -> Failed | None:
        """Switches and budgets are checked in this transaction, so they hold in every process."""
        services, settings = self._services, self._settings

        def write(batch: LedgerBatch) -> Failed | None:
            if services.policy.recorded != settings.version:
                policies.keep(batch.driver, settings)
            batch.open(receipt)
            if isinstance(reservation, Failure):
                refusal: Failure | None = reservation
            else:
                refusal = services.switched_off(choice, batch.driver)
                refusal = refusal or budgets.admit(batch.driver, receipt, reservation)
            if refusal is None:
                return None
            batch.close(closed := replace(ended(receipt, "refused", refusal), cost=0.0))
            return Failed(refusal, closed)

        locks = () if isinstance(reservation, Failure) else budgets.locks(reservation)
        try:
            refused = await services.recorder.commit(write, locks)
        except StoreError:  # A server may have committed it, and then gone away before saying so.
            self._close_later(replace(receipt, status="interrupted", cost=0.0), 0)
            raise
        services.policy.recorded = settings.version
        if refused and refused.receipt:
            self._observe(refused.receipt, choice)
        return refused

    async def close(
        self, receipt: Receipt, choice: Choice, guessed: float, writes: Sequence[Write] = ()
    ) -> None:
        """`writes` go in the same transaction."""

        def write(batch: LedgerBatch) -> None:
            batch.close(receipt, guessed)
            for more in writes:
                more(batch.driver)

        try:
            await self._services.recorder.commit(write)
        except StoreError:
            self._close_later(receipt, guessed)
            raise
        self._observe(receipt, choice)

    def _close_later(self, receipt: Receipt, guessed: float) -> None:
        def write(batch: LedgerBatch) -> None:
            if batch.is_open(receipt.id):
                batch.close(receipt, guessed)

        self._services.unclosed.append(write)

    def _observe(self, receipt: Receipt, choice: Choice) -> None:
        for observer in self._services.observers:
            observer(receipt, choice, self._origin)


def ended(receipt: Receipt, status: Status, failure: Failure | None) -> Receipt:
    if failure is None:
        return replace(receipt, status=status)
    return replace(receipt, status=status, error_kind=failure.kind, error=failure.message)
