cases:
  - name: a dozen is the default
    params: {name: Raised, price: 0.55, toppings: 2}
    expect:
      result: {item: Raised, quantity: 12, trays: 1, total: "7.80"}

  - name: four dozen get a tenth off
    params: {name: Raised, price: 1, quantity: 48}
    expect:
      result: {total: "43.20"}
      partial: true
      nodes:
        discount: {result: 480}

  - name: one piece more needs another tray
    node: trays
    params: {name: Raised, price: 1, quantity: 25}
    expect: {result: 2}

  - name: a price must be a number
    params: {name: Raised, price: cheap}
    expect:
      error: {code: params, message: price}
