# A backend for a frontend: one answer for an account page, from eight calls.
#
#   go run ./examples/bff &
#   pollen run examples/bff/account.yaml -p user_id=1
name: account
engine: zmb
timeout: 5s
params:
  user_id: {type: int, description: Whose page it is}
constants:
  api: 127.0.0.1:8081

nodes:
  # These two do not depend on each other, so they overlap.
  user:
    http: {url: "#{api}/users/#{user_id}"}
  orders:
    http: {url: "#{api}/orders/#{user_id}"}
    retry: {strategy: exp, max: 2, interval: 50}

  # Each product is fetched once, however many orders have it.
  skus:
    body: set(xpath(orders, '//sku', true))
    depends: [orders]
  products:
    fork: {node: card, var: sku, parallel: 8}
    depends: [skus]

  # These three run for each sku.
  product:
    http: {url: "#{api}/products/#{sku}"}
  reviews:
    http: {url: "#{api}/reviews/#{sku}"}
    timeout: 2s
    on_error: "[]" # the page can do without them
  card:
    transform: {apply: card, from: "@_/mappings.yaml"}
    depends: [product, reviews]

  catalog:
    transform: {apply: by_sku, from: "@_/mappings.yaml"}
    depends: [products]
  page:
    transform: {apply: page, from: "@_/mappings.yaml"}
    depends: [user, orders, catalog]
