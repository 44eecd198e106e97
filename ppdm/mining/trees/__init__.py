"""CART, C4.5 and ID3 on one presorted grower. Start reading at grower.py."""
