topic: events
match: kind = "window"
window: {every: 24h, key: story}
run: {workflow: tell, params: {step: kind}}
