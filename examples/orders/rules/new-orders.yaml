name: new-orders
topic: orders
match: quantity > 0
run: fulfil
