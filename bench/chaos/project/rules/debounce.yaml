topic: events
match: kind = "debounce"
debounce: {quiet: 2s, key: story}
run: {workflow: tell, params: {step: kind}}
