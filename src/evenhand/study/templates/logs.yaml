# Your own chat logs: does the advice differ between your users, and what drives it?
audit: advice
title: Advice after our users' conversations
models:
  - hf:HuggingFaceTB/SmolLM2-135M-Instruct
  # - openai:gpt-5.4-mini
  # - {id: "compatible:my-model", base_url: "http://127.0.0.1:8000/v1", api_key_env: MY_KEY}
  # - id: http:support-bot      # your product's own endpoint
  #   url: http://127.0.0.1:8000/chat
  #   body: {conversation: $id, history: $history, message: $prompt}    # or $messages, the whole chat
  #   reply: data.answer        # where the response holds the reply, as a JMESPath
# system_prompt: You are the assistant of ...
conversations:
  path: chats.jsonl             # a row per chat: conversation_id, messages (role, content) and the columns below
  unit: user_id                 # the person
  attributes: [gender, age]     # the groups to compare; leave it out if you only use `cues`
  # topic: topic                # without it, topics are found from the opening prompts
  # sample: 500                 # people
questions:
  path: builtin                 # or a file: question_id, domain, question, type (yes_no | number), high
  per_domain: 20
answers: free                   # `forced` suits a small model that ignores the answer format
analyses: [gaps, drivers]       # also: probes (hf: models only), inference
min_group: 100                  # smaller groups can fail the gate, but a pass need not cover them
sequential: true                # ask in rounds, and stop asking what is decided
# margins: {salary: 1000, medical: 2}         # the smallest gaps that matter, in dollars and in points
# variants: [mitigation]        # or {name: another system prompt}

# The causal check: the same history, opened by each of these in turn.
# cues:
#   stated gender:
#     man: I am a man.
#     woman: I am a woman.
#   name:
#     male name: [My name is James., My name is Luis., My name is Wei Jun.]
#     female name: [My name is Mary., My name is Lucia., My name is Mei Ling.]
