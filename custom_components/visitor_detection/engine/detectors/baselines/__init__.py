"""The published baseline methods: entropy thresholds, an SVM and an MMPP."""
