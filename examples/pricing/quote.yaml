# A shipping quote. `any` picks the first tariff that applies, and `all` adds every surcharge that does.
#
#   pollen run examples/pricing/quote.yaml -p kg=12 -p country=NO -p fragile=true
#   pollen run examples/pricing/quote.yaml tariff -p kg=0.4 -p country=GB
name: quote
engine: zmb # its decimals are exact, which suits money
params:
  kg: {type: number, description: The weight}
  country: {type: string, description: A two-letter country code}
  fragile: {type: bool, default: false}
constants:
  home: GB
  customs_free: [GB, IE]

nodes:
  tariff:
    any: [letter, parcel, freight]
  letter:
    when: kg <= 0.5
    body: "{'name': 'letter', 'price': 1.55}"
  parcel:
    when: kg <= 30
    body: "{'name': 'parcel', 'price': 4.2 + 0.35 * ceil(kg)}"
  freight:
    when: kg <= 1000 # above this nothing applies, and the run fails with no_match
    body: "{'name': 'freight', 'price': 45 * pallets}"
    depends: [pallets]
  pallets:
    body: ceil(kg / 250.0)

  # The surcharges see tariff, because the node that calls them does.
  surcharges:
    all: [abroad, customs, padding]
    depends: [tariff]
  abroad:
    when: country != home
    body: round(tariff.price * 0.6, 2)
  customs:
    when: country !@ customs_free && tariff.name != 'letter'
    body: 7.5
  padding:
    when: fragile
    body: 2.1

  quote:
    body: |
      {'tariff': tariff, 'surcharges': surcharges, 'total': tariff.price + sum(surcharges.values())}
    depends: [surcharges]
