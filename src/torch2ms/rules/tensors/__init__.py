"""Rules for `torch.*` functions, and for the methods and attributes of tensors."""
