from tests.sandbox.network.rig import certificate, rig

__all__ = ["certificate", "rig"]
