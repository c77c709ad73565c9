slots: 64
retry_interval: 200ms
max_retry_count: 30
events: runs
params: {story: int, key: string}
concurrency: {key: key}
nodes:
  turn: {http: {connection: mock, url: /turn, verb: post, data: {story: "#{story}"}}}
