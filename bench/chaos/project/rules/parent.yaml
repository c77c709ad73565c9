topic: events
match: kind = "parent"
run: parent
