"""Generic statistics: estimates, the bootstrap, design effects and multiple testing."""
