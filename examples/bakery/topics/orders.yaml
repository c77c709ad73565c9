name: orders
id: order                       # an order that is sent twice is baked once
