"""A made-up shop for hobbyists, the same on every run."""

from typing import Final

import numpy as np

from recsvc.model.database import Database

_AISLES: Final = {
    "coffee": "espresso beans, filter beans, hand grinder, electric grinder, moka pot, filter papers, milk jug, scale",
    "camping": "dome tent, tunnel tent, sleeping bag, sleeping mat, gas stove, gas lantern, head torch, water filter",
    "baking": "bread flour, rye flour, bread tin, cake tin, proofing basket, dough scraper, rolling pin, whisk",
    "garden": "tomato seeds, basil seeds, seed tray, hand trowel, hand fork, watering can, pruning shears, gloves",
    "cycling": "road helmet, city helmet, front light, rear light, floor pump, hand pump, repair kit, lock",
    "painting": "oil paints, acrylic paints, flat brush, round brush, canvas, easel, palette knife, sketch pad",
    "running": "road shoes, trail shoes, rain jacket, wind jacket, wool socks, water bottle, sun cap, watch",
    "knitting": "wool yarn, cotton yarn, bamboo needles, steel needles, stitch markers, yarn bowl, pattern book, bag",
}
_BRANDS: Final = ("Alder", "Brindle", "Corvo", "Dunmore", "Elmfield")
_CUSTOMERS: Final = 2_000
_DIMENSION: Final = 48

VIEWED: Final = "alder-hand-grinder"
CUSTOMER: Final = "ada"
_CUSTOMER_BOUGHT: Final = ("corvo-dome-tent", "corvo-sleeping-bag", "alder-moka-pot")


def stock(db: Database) -> None:
    random = np.random.default_rng(0)
    products = [(aisle, kind, brand) for aisle in _AISLES for kind in _AISLES[aisle].split(", ") for brand in _BRANDS]
    ids = [f"{brand} {kind}".lower().replace(" ", "-") for _, kind, brand in products]

    # In place of a text model, each word gets a random direction, so products that share words are close.
    words = [[aisle, aisle, brand, *kind.split(), kind.split()[-1]] for aisle, kind, brand in products]
    directions = {word: random.normal(size=_DIMENSION) for word in sorted({word for some in words for word in some})}
    db.upsert_documents(
        ids,
        vectors=np.array([sum(directions[word] for word in some) for some in words]),
        attributes=[
            {"aisle": aisle, "brand": brand, "price": int(random.integers(4, 90))} for aisle, _, brand in products
        ],
        texts=[f"{brand} {kind}" for _, kind, brand in products],
    )

    aisles, _, brands = np.array(products).T
    appeal = random.lognormal(sigma=0.5, size=len(ids))
    purchases = [(CUSTOMER, item) for item in _CUSTOMER_BOUGHT]
    for customer in range(_CUSTOMERS):
        hobbies, favourite = random.choice(list(_AISLES), 2), random.choice(_BRANDS)
        odds = appeal * np.where(np.isin(aisles, hobbies), 50, 1) * np.where(brands == favourite, 4, 1)
        bought = random.choice(len(ids), random.integers(3, 15), replace=False, p=odds / odds.sum())
        purchases += [(f"customer-{customer}", ids[item]) for item in bought]
    db.record_purchases(*zip(*purchases, strict=True))
