"""The built-in problems, written with the public interface, and finding a problem by name."""
