"""Assignment of actions to ranked cases under capacity constraints. Never reads the target."""
