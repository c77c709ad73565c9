key: key
start: earliest
