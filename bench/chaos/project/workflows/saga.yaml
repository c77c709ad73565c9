slots: 64
retry_interval: 200ms
max_retry_count: 30
events: runs
params: {story: int}
nodes:
  reserve: {http: {connection: mock, url: /reserve, verb: post, data: {story: "#{story}"}}, undo: release}
  charge: {http: {connection: mock, url: /charge, verb: post, data: {story: "#{story}"}}, undo: refund, depends: [reserve]}
  ship: {http: {connection: mock, url: /ship, verb: post, data: {story: "#{story}"}}, depends: [charge]}
  release: {http: {connection: mock, url: /release, verb: post, data: {story: "#{story}"}}}
  refund: {http: {connection: mock, url: /refund, verb: post, data: {story: "#{story}"}}}
