from bookshop.cart import Book, Cart
from bookshop.checkout import total
from bookshop.discounts import percent_off
from bookshop.shipping import postage

NOVEL = Book("Middlemarch", cents=1200, grams=650)


def test_adding_a_book_again_counts_both_copies():
    cart = Cart()
    cart.add(NOVEL)
    cart.add(NOVEL)
    assert (cart.count(), cart.cents(), cart.grams()) == (2, 2400, 1300)


def test_larger_orders_get_larger_discounts():
    assert [percent_off(books) for books in (1, 2, 5, 9, 20)] == [0, 0, 5, 5, 15]


def test_a_discount_starts_at_its_minimum():
    assert percent_off(3) == 5
    assert percent_off(10) == 15


def test_whole_kilograms_are_charged_by_the_tariff():
    assert [postage(grams) for grams in (0, 1000, 3000)] == [0, 390, 630]


def test_a_begun_kilogram_is_charged_in_full():
    assert postage(200) == 390
    assert postage(1001) == 510


def test_the_total_has_both_discount_and_postage():
    cart = Cart()
    cart.add(NOVEL, 3)
    assert total(cart) == 3420 + 510
