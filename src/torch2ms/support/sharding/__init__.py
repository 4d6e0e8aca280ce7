"""Programs that shard a model or its optimizer over workers, and their checkpoints."""
