from tests.network.rig import certificate, rig

__all__ = ["certificate", "rig"]
