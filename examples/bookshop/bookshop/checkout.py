from bookshop.cart import Cart
from bookshop.discounts import percent_off
from bookshop.shipping import postage


def total(cart: Cart) -> int:
    goods = cart.cents() * (100 - percent_off(cart.count())) // 100
    return goods + postage(cart.grams())
