"""What calls cost: prices, the limit on spending, and the dry run that quotes a run."""
