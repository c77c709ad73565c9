# One flow in all four script languages. The order ids are too large for a
# floating-point number, and keep their digits through each of them.
#
#   pollen run examples/languages/report.yaml --params @examples/languages/orders.json
name: report
params:
  orders: list

nodes:
  paid: # JavaScript, the default
    body: |
      orders
        .filter(order => order.status === 'paid')
        .map(({id, shop, cents}) => ({id, shop, cents}))
  by_shop: # Python, chosen by the file's extension
    body: "@_/by_shop.py"
    depends: [paid]
  largest:
    engine: jq
    body: .paid | max_by(.cents) | .id
    depends: [paid]
  report:
    engine: zmb
    body: |
      lines = list(by_shop.entries) as { str('%s: %.2f', $.key, $.value / 100.0) }
      {'shops': lines, 'largest_order': largest}
    depends: [by_shop, largest]
