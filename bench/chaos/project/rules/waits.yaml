topic: events
match: kind = "waits"
run: waits
