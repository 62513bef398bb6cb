"""The same job in two steps with one tool each, which a small model can follow."""

from shop import get_order, refund

LOOK = "Look the customer's order up with get_order. Then give its id, status and total_cents in one sentence."
PAY = "If the order's status is returned, call refund with its id and total_cents. Then answer in one sentence."


async def answer(input, trial):
    order = await trial.model.run(input, system=LOOK, tools=[get_order], retries=2, max_tokens=120)
    return await trial.model.run(f"{input}\n\n{order}", system=PAY, tools=[refund], retries=2, max_tokens=120)
