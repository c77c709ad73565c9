mock:
  reserve: {result: {id: R-1}}

cases:
  - name: an order is reserved, and then paid
    params: {order: A-1, sku: jam, quantity: 2}
    mock:
      payment: {result: {order: A-1, status: paid, amount: 6.4}}
    expect:
      result: {order: A-1, reservation: R-1, amount: 6.4}
      requests:
        reserve: {verb: post, body: {order: A-1, sku: jam, quantity: 2}}

  - name: nobody pays
    params: {order: A-1, sku: jam}
    mock:
      payment: {error: timeout}
    expect:
      error: {code: timeout, node: payment}
