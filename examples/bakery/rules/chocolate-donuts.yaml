name: chocolate-donuts
topic: orders
match: type = "donut" AND ppu > 0.5 AND batters.batters[type = "Chocolate"] AND topping[type = "Chocolate"]
run:
  workflow: bake
  params:
    price: ppu                  # the others take the event's field of their name
    toppings: topping.count()
