name: wedding-cakes
topic: orders
match: type = "cake" AND note.contains("wedding", false)
run:
  workflow: bake
  node: trays                   # only plan the oven; the price is agreed in person
  params: {price: ppu}
