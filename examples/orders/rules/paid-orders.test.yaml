cases:
  - name: a fulfilled order is shipped
    event: {type: run.succeeded, workflow: fulfil, result: {order: A-1, reservation: R-1, amount: 6.4}}
    expect:
      outcome: triggered
      params: {order: A-1, reservation: R-1}

  - name: shipping does not start itself again
    event: {type: run.succeeded, workflow: ship, result: {order: A-1, tracking: S-2}}
    expect: unmatched
