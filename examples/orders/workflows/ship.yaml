name: ship
pool: warehouse
params:
  order: string
  reservation: string
constants:
  api: 127.0.0.1:8081
nodes:
  book:
    http:
      url: "#{api}/shipments"
      verb: post
      data: {reservation: "#{reservation}"}
  shipped:
    body: "({order, tracking: book.id})"
    depends: [book]
