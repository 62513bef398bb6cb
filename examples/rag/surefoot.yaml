# Tune retrieval over a corpus in BEIR's layout. Put corpus.jsonl, queries.jsonl and qrels/test.tsv here, then:
#   surefoot tune
name: rag
tasks: {file: qrels/test.tsv, recipe: beir}
agent:
  python: agent.py:search
  mode: shared
  # Plain BM25: whole documents, no stemming, and the title counted like any other words.
  params: {corpus: corpus.jsonl, chunk_size: 10000, stem: false, title_weight: 1, title_bonus: 0}
graders:
  - ndcg: 10
repeats: 1  # the search is deterministic
conditions: {}
confidence: false
concurrency: 1
tune:
  objective: score
  holdout: 0.5
  max_trials: 3000
  # None of these needs a model. docs/analyst.md has more, such as "method: [bm25, hybrid]".
  space:
    stem: [false, true]
    expand_query: [null, feedback]
    title_weight: [1, 3]
    chunk_size: [100, 10000]
    bm25_k1: [0.9, 1.2, 2, 3]
    bm25_b: [0.5, 0.75, 0.9]
