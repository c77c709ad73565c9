topic: events
match: kind = "batch"
batch: {size: 20, every: 2s, key: story % 4}
run: gather
