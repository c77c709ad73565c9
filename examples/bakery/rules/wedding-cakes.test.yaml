cases:
  - name: a wedding, in any letter case
    event: {order: A-1, type: cake, name: Lemon, ppu: 80, quantity: 1, note: For our WEDDING}
    expect:
      outcome: triggered
      params: {name: Lemon, price: 80, quantity: 1}

  - name: a cake without a note
    event: {order: A-1, type: cake, name: Lemon, ppu: 80}
    expect: unmatched

  - name: a cake without a name cannot be baked
    event: {order: A-1, type: cake, ppu: 80, note: wedding}
    expect: {outcome: failed, reason: missing parameter "name"}
