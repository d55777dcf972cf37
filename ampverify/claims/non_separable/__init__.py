"""The claims of "On Universality of Non-Separable Approximate Message Passing Algorithms"."""
