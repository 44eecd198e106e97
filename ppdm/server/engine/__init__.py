"""What moves studies along, repairs them, and erases people from them."""
