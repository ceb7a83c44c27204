"""Analysis of a trained model: attribution, diagnosis, fine-tuning and a single gradient step."""
