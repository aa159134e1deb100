"""Report sections: one module per question, each returning values that any renderer can draw."""
