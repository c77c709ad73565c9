name: fulfil
pool: warehouse
retry_interval: 1s                # if the API is down: 1 s, 2 s, 4 s, …
params:
  order: string
  sku: string
  quantity: {type: int, default: 1}
constants:
  api: 127.0.0.1:8081             # go run ./examples/orders
nodes:
  reserve:                        # recorded, so a restart does not reserve twice
    http:
      url: "#{api}/reservations"
      verb: post
      data: {order: "#{order}", sku: "#{sku}", quantity: "#{quantity}"}
  payment:                        # parks the run; it holds no slot meanwhile
    wait: {topic: payments, match: status = "paid", key: order, equals: order}
    timeout: 24h
    depends: [reserve]
  paid:
    body: "({order, reservation: reserve.id, amount: payment.amount})"
    depends: [payment]
