import time

import pytest

from byline.core.errors import BylineError, NotFound, UsageError
from byline.server.devices import registry as module
from byline.server.devices.registry import MOST_GUESSES, DeviceRegistry, TooManyGuesses


@pytest.fixture
def registry(home):
    return DeviceRegistry(home)


def test_an_invitation_works_once_and_no_secret_is_stored(registry, home):
    replaced, invitation = registry.invite(), registry.invite()
    stored = (home.devices / "paired.json").read_text()
    with pytest.raises(UsageError):
        registry.pair(replaced.secret, "Phone")
    misread = invitation.code.lower().replace("-", " ").replace("0", "o").replace("1", "l")
    credential = registry.pair(misread, " My\n\x1b phone")
    for used in (invitation.code, invitation.secret, ""):
        with pytest.raises(UsageError, match="wrong, used or out of date"):
            registry.pair(used, "Thief")
    stored += (home.devices / "paired.json").read_text()
    for secret in (credential, invitation.secret, invitation.code.replace("-", "")):
        assert secret not in stored
    assert registry.find(credential).name.split() == ["My", "phone"]
    assert registry.find(registry.devices()[0].credential_hash) is None


def test_an_invitation_runs_out(registry, monkeypatch):
    invitation, later = registry.invite(), time.time() + 601
    monkeypatch.setattr(module.time, "time", lambda: later)
    assert not registry.is_inviting()
    with pytest.raises(UsageError):
        registry.pair(invitation.secret, "Phone")


def test_guessing_ends_the_typed_code_but_not_the_scanned_one(registry):
    invitation = registry.invite()
    for _ in range(MOST_GUESSES):
        with pytest.raises(UsageError, match="wrong, used"):
            registry.pair("UUUU-UUUU", "Thief")
    with pytest.raises(TooManyGuesses):
        registry.pair(invitation.code, "Thief")
    assert registry.find(registry.pair(invitation.secret, "Phone"))


def test_revoking_ends_one_device_and_any_code_that_it_made(registry):
    first, second = (registry.pair(registry.invite().code, "iPhone") for _ in range(2))
    made = registry.invite()
    with pytest.raises(NotFound, match="Did you mean"):
        registry.revoke("iPhon")
    registry.revoke("iphone 2")
    assert registry.find(first) and not registry.find(second)
    with pytest.raises(UsageError):
        registry.pair(made.secret, "Again")


def test_a_damaged_list_is_named(registry, home):
    registry.invite()
    (home.devices / "paired.json").write_bytes(b'{"devices": [\xff')
    with pytest.raises(BylineError, match=r"paired\.json is damaged"):
        registry.devices()


@pytest.mark.slow
def test_restoring_a_backup_does_not_bring_back_a_revoked_device(registry, byline, tmp_path):
    lost, kept = (registry.pair(registry.invite().code, name) for name in ("Lost", "Kept"))
    byline("backup", str(backup := tmp_path / "backup.tar.gz"))
    byline("devices", "revoke", "lost")
    byline("restore", str(backup), "--yes")
    assert registry.find(kept) and not registry.find(lost)
