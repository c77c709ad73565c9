name: orders
id: order
