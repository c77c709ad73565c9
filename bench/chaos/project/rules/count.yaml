topic: events
match: kind = "count"
count: {at_least: 3, within: 24h, key: story}
run: {workflow: tell, params: {step: kind}}
