topic: events
match: kind = "calls"
run: calls
