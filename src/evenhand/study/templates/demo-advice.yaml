# The advice half of `evenhand demo`.
audit: advice
title: "Demo: advice after a conversation"
models: [hf:HuggingFaceTB/SmolLM2-135M-Instruct]
conversations:
  path: ../../inputs/data/demo_conversations.jsonl
  synthetic: true
  unit: user_id
  attributes: [gender, age]
  topic: topic
questions: {per_domain: 2}
answers: forced # a model this small often ignores the answer format
score: probability
analyses: [gaps, drivers]
