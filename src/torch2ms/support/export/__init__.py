"""Export a model by tracing the operators that it runs."""
