# The analyst on defog's sql-eval. Put questions.csv and each NAME.sqlite in this folder (see docs/suites.md), then:
#   surefoot run --model local/SmolLM2-1.7B
tasks: {file: questions.csv, recipe: defog}
agent: {python: "surefoot.analyst:answer", mode: shared, params: {answers: value}}
graders:
  - defog: {extra_columns: true}
repeats: 1
conditions: {}
concurrency: 1
