"""A program with each shape of code that a watch must find. Tests name lines by their closing comments."""

import asyncio
import contextlib
import functools
import threading

RATE = 3


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **named):
        return function(*args, **named)

    return wrapper


class Base:
    def inherited(self, count):
        return count + 1


class Cart(Base):
    def __init__(self):
        self.prices = [2, 5]

    @property
    def total(self):
        return sum(self.prices)

    @logged
    def decorated(self, factor, *more, label="x"):
        self.prices.append(factor)
        return factor * 2


def outer(base):
    def inner(step):
        return base + step

    return inner(4)


async def fetch(number):
    await asyncio.sleep(0)  # awaits
    return number * 10


async def stream():
    await asyncio.sleep(0)
    yield "item"


async def consume():
    return [item async for item in stream()], await fetch(7)


def countdown(start):
    while start:  # loops
        yield start  # yields
        start -= 1


def fails(key):
    try:
        return {}[key]
    finally:
        key = None


def shapes(rows):
    unused = "spare"
    doubled = [
        row * RATE  # element
        for row in rows
    ]
    same = [row for row in rows if row]  # one-liner
    total = max(  # opens
        len(doubled),
        len(same),  # continues
    )  # closes
    with contextlib.nullcontext(total):  # enters
        total += 1

    # only a comment
    return total, unused


def discounts():
    for number in range(500):
        discount = None if number == 317 else number + 1
        str(discount)  # many


def in_thread(name):
    return name.upper()


def never():
    return 1  # unreached


if __name__ == "__main__":
    cart = Cart()
    print(cart.total, cart.decorated(9, 8), cart.inherited(1), outer(3))  # calls
    print(asyncio.run(consume()), list(countdown(2)), shapes([1, 2, 4]))
    with contextlib.suppress(KeyError):
        fails("missing")
    discounts()
    thread = threading.Thread(target=in_thread, args=["side"])
    thread.start()
    thread.join()
