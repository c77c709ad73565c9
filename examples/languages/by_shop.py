def total_by_shop(orders):
    totals = {}
    for order in orders:
        totals[order["shop"]] = totals.get(order["shop"], 0) + order["cents"]
    return totals

total_by_shop(paid)
