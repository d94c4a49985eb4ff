from dataclasses import dataclass, field


@dataclass(frozen=True)
class Book:
    title: str
    cents: int
    grams: int


@dataclass
class Cart:
    copies: dict[Book, int] = field(default_factory=dict)

    def add(self, book: Book, count: int = 1) -> None:
        self.copies[book] = self.copies.get(book, 0) + count

    def count(self) -> int:
        return sum(self.copies.values())

    def cents(self) -> int:
        return sum(book.cents * count for book, count in self.copies.items())

    def grams(self) -> int:
        return sum(book.grams * count for book, count in self.copies.items())
