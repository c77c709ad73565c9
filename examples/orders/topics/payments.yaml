name: payments
