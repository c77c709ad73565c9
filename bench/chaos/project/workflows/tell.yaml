slots: 64
retry_interval: 200ms
max_retry_count: 30
events: runs
params: {step: string, story: int, n: {type: int, default: 0}}
nodes:
  tell: {http: {connection: mock, url: "/#{step}", verb: post, data: {story: "#{story}", n: "#{n}"}}}
