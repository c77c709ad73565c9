cases:
  - name: the reservation is shipped
    params: {order: A-1, reservation: R-1}
    mock:
      book: {result: {id: S-2}}
    expect:
      result: {order: A-1, tracking: S-2}
      requests:
        book: {url: "http://127.0.0.1:8081/shipments", body: {reservation: R-1}}
