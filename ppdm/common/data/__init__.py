"""Tables, and the masks on their columns."""
