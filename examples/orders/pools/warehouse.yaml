name: warehouse
slots: 4                          # the API never has more than four runs at it
