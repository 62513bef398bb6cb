"""Writes the demo's shop beside the suite."""

from pathlib import Path

from surefoot.analyst.shop import create_shop

shop = Path(__file__).with_name("shop.db")
shop.unlink(missing_ok=True)
create_shop(shop)
print("Wrote shop.db.")
