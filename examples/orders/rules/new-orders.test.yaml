cases:
  - name: an order is fulfilled once, unless it is empty
    events:
      - event: {order: A-1, sku: jam, quantity: 2}
        expect: {outcome: triggered, params: {order: A-1, sku: jam, quantity: 2}}
      - event: {order: A-1, sku: jam, quantity: 3}
        expect: duplicate
      - event: {order: A-2, sku: jam, quantity: 0}
        expect: unmatched
