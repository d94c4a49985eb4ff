"""What past outcomes say of a new goal. No model is involved."""
