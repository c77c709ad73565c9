cases:
  - name: an order's id keeps its digits through four languages
    params: "@_/orders.json"
    expect:
      result:
        shops: ["north: 15.55", "south: 40.99"]
        largest_order: 7615917337495251233
