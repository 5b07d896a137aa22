"""TAKT's later dialects, translated into Stretto's workflows."""
