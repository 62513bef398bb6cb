"""The demo's database: a small invented shop, the same on every machine."""

import sqlite3
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from random import Random

_SCHEMA = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, email TEXT, city TEXT);
CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT, category TEXT, price REAL, stock INTEGER);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers, product_id INTEGER REFERENCES products,
    quantity INTEGER, status TEXT, order_date TEXT
);
"""
_FIRST_NAMES = ("Ada", "Bruno", "Chen", "Dara", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kofi", "Lena")
_LAST_NAMES = ("Alder", "Birch", "Cedar", "Hazel", "Larch", "Maple", "Rowan")
_CITIES = ("Berlin", "Lisbon", "Oslo", "Paris", "Vienna")
_STATUSES = ("delivered", "delivered", "delivered", "shipped", "shipped", "cancelled")
_PRODUCTS = {
    "kitchen": ("Kettle", "Toaster", "Blender", "Teapot", "Skillet", "Grater", "Whisk"),
    "garden": ("Spade", "Hose", "Rake", "Planter", "Hammock"),
    "office": ("Lamp", "Stapler", "Notebook", "Chair", "Desk", "Monitor"),
}
_ORDERS = 437


def create_shop(path: Path, seed: int = 0) -> None:
    """Write the database to a new file."""
    random = Random(seed).random  # the only method whose sequence Python promises to keep

    def below(limit: int) -> int:
        return int(random() * limit)

    customers = [
        (f"{first} {last}", f"{first}.{last}@example.com".lower(), _CITIES[below(len(_CITIES))])
        for last in _LAST_NAMES
        for first in _FIRST_NAMES
    ]
    products = [
        (name, category, (500 + 25 * below(400)) / 100, 10 + below(190))
        for category, names in _PRODUCTS.items()
        for name in names
    ]
    days = sorted(date(2024, 1, 1) + timedelta(below(731)) for _ in range(_ORDERS))
    orders = [
        (1 + below(len(customers)), 1 + below(len(products)), 1 + below(5), _STATUSES[below(len(_STATUSES))], str(day))
        for day in days
    ]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_SCHEMA)
        database.executemany("INSERT INTO customers VALUES (NULL, ?, ?, ?)", customers)
        database.executemany("INSERT INTO products VALUES (NULL, ?, ?, ?, ?)", products)
        database.executemany("INSERT INTO orders VALUES (NULL, ?, ?, ?, ?, ?)", orders)
