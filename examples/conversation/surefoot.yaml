# Questions that leave something unsaid, and a user who says it when the answer falls short. In this folder:
#   python prepare.py && surefoot run
name: conversation
tasks:
  - id: delivered
    input: How many orders are there?
    max_turns: 3
    requirements:
      - name: only delivered
        check: &right {python: "surefoot.analyst.checks:right_value"}
        expected: 213
        follow_up: No, only the delivered ones.
  - id: oslo
    input: How many customers do we have?
    max_turns: 3
    requirements:
      - {name: only in Oslo, check: *right, expected: 23, follow_up: "I meant those whose city is Oslo."}
  - id: garden
    input: What is the highest price of any product?
    max_turns: 3
    requirements:
      - {name: only garden, check: *right, expected: 84.25, follow_up: "And in the garden category?"}
  - id: cancelled
    input: How many orders were cancelled?
    max_turns: 3
    requirements:
      - {name: right count, check: *right, expected: 62, follow_up: "Count those with the status cancelled.", stated: true}
agent:
  python: surefoot.analyst:answer
  mode: shared
  params:
    database: shop.db
    answers: value
    temperature: 0
    seconds: 2
    examples:
      - question: Which product has the least stock?
        sql: SELECT name FROM products ORDER BY stock ASC LIMIT 1
      - question: How many products do we sell?
        sql: SELECT COUNT(*) FROM products
model: local/SmolLM2-360M
repeats: 1
conditions: {}
concurrency: 1
