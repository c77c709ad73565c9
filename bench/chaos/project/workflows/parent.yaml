slots: 64
retry_interval: 200ms
max_retry_count: 30
events: runs
params: {story: int}
nodes:
  child: {call: {workflow: tell, params: {step: child, story: "#{story}"}}}
  after: {http: {connection: mock, url: /parent, verb: post, data: {story: "#{story}"}}, depends: [child]}
