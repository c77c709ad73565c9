topic: events
match: kind = "absent"
absent: {for: 2s, key: story}
run: {workflow: tell, params: {step: kind}}
