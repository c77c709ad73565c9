name: bake
params:
  name: string
  quantity: {type: int, default: 12}
  price: {type: float, description: Of one piece}
  toppings: {type: int, default: 0}
constants:
  per_tray: 24
nodes:
  trays:
    body: Math.ceil(quantity / per_tray)
  cents:
    body: (Math.round(price * 100) + 5 * toppings) * quantity
  discount:
    when: quantity >= 48
    body: Math.round(cents / 10)
    otherwise: 0
    depends: [cents]
  glaze:
    body: "({item: name, quantity, trays, total: ((cents - discount) / 100).toFixed(2)})"
    depends: [trays, discount]
