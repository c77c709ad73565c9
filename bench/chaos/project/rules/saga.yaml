topic: events
match: kind = "saga"
run: saga
