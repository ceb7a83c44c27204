"""Check the functions in a student's own script, and train with them."""

from mnist_core.student.adapter import StudentCode, load_code

__all__ = ["StudentCode", "load_code"]
