"""Tools for working on ptrgen. Run each from the checkout: python -m scripts.NAME"""
