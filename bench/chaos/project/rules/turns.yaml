topic: events
match: kind = "turns"
run: turns
