cases:
  - name: chocolate in the batter and on top
    event: &donut
      order: A-1
      type: donut
      name: Raised
      ppu: 0.55
      batters: {batters: [{type: Plain}, {type: Chocolate}]}
      topping: [{type: Glaze}, {type: Chocolate}]
    expect:
      outcome: triggered
      params: {name: Raised, price: 0.55, toppings: 2}

  - name: no chocolate on top
    event: {<<: *donut, topping: [{type: Glaze}]}
    expect: unmatched

  - name: fifty cents is too cheap
    event: {<<: *donut, ppu: 0.5}
    expect: unmatched

  - name: an order that is sent twice is baked once
    events:
      - {event: *donut, expect: triggered}
      - {event: *donut, expect: duplicate}
      - {event: {<<: *donut, order: A-2}, expect: triggered}
