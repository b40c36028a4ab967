"""Isolation in a QEMU virtual machine. See docs/vm.md."""
