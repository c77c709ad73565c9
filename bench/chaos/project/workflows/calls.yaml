slots: 64
retry_interval: 200ms
max_retry_count: 30
params: {story: int}
nodes:
  first: {http: {connection: mock, url: /first, verb: post, data: {story: "#{story}"}}}
  second: {http: {connection: mock, url: /second, verb: post, data: {story: "#{story}"}}, depends: [first]}
