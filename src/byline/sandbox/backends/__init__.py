"""The ways to isolate a command: bubblewrap, Seatbelt and a virtual machine."""
