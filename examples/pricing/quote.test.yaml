cases:
  - name: a letter at home
    params: {kg: 0.5, country: GB}
    expect:
      result: {tariff: {name: letter, price: 1.55}, surcharges: {}, total: 1.55}

  - name: a fragile parcel abroad has every surcharge
    params: {kg: 12, country: NO, fragile: true}
    expect:
      result:
        tariff: {name: parcel, price: 8.4}
        surcharges: {abroad: 5.04, customs: 7.5, padding: 2.1}
        total: 23.04

  - name: Ireland has no customs
    params: {kg: 12, country: IE}
    expect:
      nodes: {abroad: succeeded, customs: skipped}

  - name: nothing carries more than a tonne
    params: {kg: 1001, country: GB}
    expect: {error: no_match}
