# A real model that passes often enough to be stressed, with no key: surefoot stress examples/refunds/two_steps.yaml
name: refunds in two steps
tasks: tasks.jsonl
agent:
  python: two_steps.py:answer
  mode: shared
model: local/SmolLM3-3B
state: shop.py:fresh_shop
graders:
  - python: shop.py:customer_is_repaid
rules:
  - {name: refund-once, at_most: 1, tool: refund, per: [order_id], severity: high}
confidence: false
concurrency: 1
limits: {seconds: 900, model_calls: 12}
