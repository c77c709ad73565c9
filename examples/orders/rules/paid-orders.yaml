name: paid-orders
topic: pollen.lifecycle           # one workflow's success starts the next
match: type = "run.succeeded" AND workflow = "fulfil"
run:
  workflow: ship
  params: {order: result.order, reservation: result.reservation}
