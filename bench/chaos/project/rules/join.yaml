topic: events
match: kind = "join"
join:
  within: 24h
  key: story
  parts: {left: {}, right: {topic: replies, match: kind = "join"}}
run: {workflow: tell, params: {step: kind}}
