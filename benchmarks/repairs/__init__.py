"""How good is the repaired model? See docs/repair.md for what each part measures."""
