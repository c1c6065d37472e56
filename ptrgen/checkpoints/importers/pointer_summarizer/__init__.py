"""The PyTorch implementation atulkum/pointer_summarizer."""
